#include "simd/gradients.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

constexpr float kPi = 3.14159265358979f;
constexpr float kEpsilon = 1.19209290e-7f;

template <int Vectors>
inline void blend_vectors(const float* const* rows, const float* weights, int taps, int i,
                          float* out) {
  Floats sums[Vectors] = {};
  for (int k = 0; k < taps; ++k) {
    for (int v = 0; v < Vectors; ++v) sums[v] += weights[k] * load(rows[k] + i + v * kFloats);
  }
  for (int v = 0; v < Vectors; ++v) store(out + i + v * kFloats, sums[v]);
}

void blend(const float* const* rows, const float* weights, int taps, int count, float* out) {
  int i = 0;
  for (; i + 4 * kFloats <= count; i += 4 * kFloats) blend_vectors<4>(rows, weights, taps, i, out);
  for (; i < count; i += kFloats) blend_vectors<1>(rows, weights, taps, i, out);
}

// From 0 to 2 pi, to within 0.007. The coefficients are VLFeat's, so that descriptors agree.
inline Floats angle_of(Floats x, Floats y) {
  const Floats rise = abs(y) + kEpsilon;
  const auto ahead = x >= 0;
  const Floats ratio = (ahead ? x - rise : x + rise) / (abs(x) + rise);
  const Floats angle =
      (ahead ? splat(kPi / 4) : splat(3 * kPi / 4)) + (0.1821f * ratio * ratio - 0.9675f) * ratio;
  return y < 0 ? 2 * kPi - angle : angle;
}

void sift_planes(Neighbours rows, int count, float* planes, int stride) {
  for (int i = 0; i < count; i += kFloats) {
    const Floats x = 0.5f * (load(rows.row + i + 1) - load(rows.row + i - 1));
    const Floats y = 0.5f * (load(rows.below + i) - load(rows.above + i));
    const Floats length = sqrt(x * x + y * y), position = angle_of(x, y) * (4 / kPi);
    const Ints lower = __builtin_convertvector(position, Ints);
    const Floats to_upper = length * (position - __builtin_convertvector(lower, Floats));
    const Floats to_lower = length - to_upper;
    for (int plane = 0; plane < 8; ++plane) {
      const Floats share = (lower & 7) == (plane + 7) % 8 ? to_upper : Floats{};
      store(planes + plane * stride + i, (lower & 7) == plane ? to_lower : share);
    }
  }
}

void normalise(float* descriptor, bool root, float min_mass) {
  constexpr int kVectors = 128 / kFloats;
  constexpr int kSums = 4;  // so that additions do not wait on each other
  const auto total = [&](auto term) {
    Floats sums[kSums] = {};
    for (int v = 0; v < kVectors; ++v) sums[v % kSums] += term(load(descriptor + v * kFloats));
    return sum_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
  };
  const bool flat = min_mass > 0 && total([](Floats value) { return value; }) < min_mass;
  const float length = __builtin_sqrtf(total([](Floats value) { return value * value; }));
  const float scale = flat ? 0 : 1 / (length + kEpsilon);
  const auto clipped = [scale](Floats value) { return min(value * scale, splat(0.2f)); };
  const auto squared = [&](Floats value) { return clipped(value) * clipped(value); };
  const float rescale = 1 / ((root ? total(clipped) : __builtin_sqrtf(total(squared))) + kEpsilon);
  for (int v = 0; v < kVectors; ++v) {
    const Floats value = clipped(load(descriptor + v * kFloats)) * rescale;
    store(descriptor + v * kFloats, root ? sqrt(max(value, Floats{})) : value);
  }
}

void sift_describe(const SiftRow& row, float* descriptors) {
  // Normalising lags behind gathering, so that its wide loads do not wait on narrow stores.
  constexpr int kLag = 4;
  constexpr int kPart = kFloats < 8 ? kFloats : 8;
  for (int i = 0; i < row.count + kLag; ++i) {
    for (int bin = 0; i < row.count && bin < 16; ++bin) {
      const float* cell = row.cells[bin / 4] + 8 * row.columns[4 * i + bin % 4];
      float* target = descriptors + std::ptrdiff_t(128) * i + 8 * bin;
      for (int t = 0; t < 8; t += kPart) {
        store(target + t, load_as<Vec<float, kPart>>(cell + t) * row.window[bin]);
      }
    }
    if (i >= kLag)
      normalise(descriptors + std::ptrdiff_t(128) * (i - kLag), row.root, row.min_mass);
  }
}

void hog_gradients(Neighbours rows, int channels, std::ptrdiff_t channel_stride, int count,
                   float* lengths, std::int32_t* orientations) {
  for (int i = 0; i < count; i += kFloats) {
    Floats x{}, y{}, strongest{};
    for (std::ptrdiff_t c = 0, at = i; c < channels; ++c, at += channel_stride) {
      const Floats dx = load(rows.row + at + 1) - load(rows.row + at - 1);
      const Floats dy = load(rows.below + at) - load(rows.above + at);
      const Floats energy = dx * dx + dy * dy;
      x = energy > strongest ? dx : x;
      y = energy > strongest ? dy : y;
      strongest = max(strongest, energy);
    }
    const Ints nearest = __builtin_convertvector(angle_of(x, y) * (9 / kPi) + 0.5f, Ints);
    store(lengths + i, sqrt(strongest));
    store(orientations + i, nearest >= 18 ? 0 : nearest);
  }
}

template <int Windows>
inline void correlate_windows(const float* cells, std::ptrdiff_t stride, const float* filter,
                              int rows, int row_size, float* responses) {
  Floats sums[Windows] = {};
  for (int y = 0; y < rows; ++y, cells += stride, filter += row_size) {
    for (int i = 0; i < row_size; i += kFloats) {
      const Floats weights = load(filter + i);
      for (int w = 0; w < Windows; ++w) sums[w] += weights * load(cells + 32 * w + i);
    }
  }
  for (int w = 0; w < Windows; ++w) responses[w] = sum_of(sums[w]);
}

void hog_correlate(const float* cells, std::ptrdiff_t stride, const float* filter, int rows,
                   int row_size, int count, float* responses) {
  int x = 0;
  for (; x + 8 <= count; x += 8) {
    correlate_windows<8>(cells + 32 * x, stride, filter, rows, row_size, responses + x);
  }
  for (; x + 3 <= count; x += 3) {
    correlate_windows<3>(cells + 32 * x, stride, filter, rows, row_size, responses + x);
  }
  for (; x < count; ++x) {
    correlate_windows<1>(cells + 32 * x, stride, filter, rows, row_size, responses + x);
  }
}

}  // namespace

extern const GradientLoops gradients{blend, sift_planes, sift_describe, hog_gradients,
                                     hog_correlate};

}  // namespace ctxdet::CTXDET_LEVEL
