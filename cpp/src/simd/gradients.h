// The vector loops of SIFT and HOG. They may read and write up to kSlack floats past a row's end.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ctxdet {

inline constexpr int kSlack = 16;

// Three neighbouring image rows. The middle one can be read one pixel beyond each end.
struct Neighbours {
  const float *above, *row, *below;
};

struct SiftRow {
  const float* cells[4];  // for each row of bins: [column][orientation]
  const int* columns;     // [descriptor][bin x]
  const float* window;    // [bin y][bin x]
  int count;
  bool root;
  float min_mass;
};

struct GradientLoops {
  // out[i] = sum over k of weights[k] * rows[k][i]
  void (*blend)(const float* const* rows, const float* weights, int taps, int count, float* out);
  // Shares each gradient's length between the two nearest of 8 orientation planes.
  void (*sift_planes)(Neighbours rows, int count, float* planes, int stride);
  void (*sift_describe)(const SiftRow& row, float* descriptors);
  // The length and nearest of 18 orientations of the strongest channel's gradient.
  void (*hog_gradients)(Neighbours rows, int channels, std::ptrdiff_t channel_stride, int count,
                        float* lengths, std::int32_t* orientations);
  // responses[x] = the dot product of the filter with the window whose first cell is x.
  void (*hog_correlate)(const float* cells, std::ptrdiff_t stride, const float* filter, int rows,
                        int row_size, int count, float* responses);
};

}  // namespace ctxdet
