// Dense SIFT (Lowe, 2004) with VLFeat's geometry and its flat-window approximation.
//
// A descriptor has 4 x 4 bins of 8 orientations, stored as [bin y][bin x][orientation]. Descriptor
// (i, j) has its first bin centred on pixel (j * step, i * step) and its others `bin_size` apart,
// so it is centred 1.5 * bin_size further on. All bin centres lie inside the image. Gradients
// reach the nearest bins by linear interpolation; the Gaussian window is one weight for each bin.
#pragma once

#include <functional>

#include "ctxdet/grid.h"

namespace ctxdet {

inline constexpr int kSiftSize = 128;

struct SiftSettings {
  int step = 4;
  int bin_size = 4;
  bool root = false;       // RootSIFT: square roots of the L1-normalised descriptor
  float min_contrast = 0;  // a descriptor whose mean gradient is below this becomes zeros

  // How many descriptors fit along a side of this many pixels.
  int count(int pixels) const {
    return pixels > 3 * bin_size ? (pixels - 1 - 3 * bin_size) / step + 1 : 0;
  }
};

// Throws std::invalid_argument unless step and bin size are 1 to 1,000.
void check(const SiftSettings& settings);

// Writes count(rows) x count(columns) x kSiftSize numbers.
void dense_sift(Grid<const float> grey, const SiftSettings& settings, float* descriptors);

// Hands over one row of descriptors at a time, so that they need never leave the cache.
void dense_sift(Grid<const float> grey, const SiftSettings& settings,
                const std::function<void(int row, const float* descriptors)>& consume);

// Writes the image's luma (ITU-R BT.601), from 0 to 255, to rows x columns numbers.
void to_grey(Image image, float* grey);

}  // namespace ctxdet
