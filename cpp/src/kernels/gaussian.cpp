#include "kernels/gaussian.h"

#include "kernels/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

constexpr int kVectors = kFloats == 16 ? 4 : 2;  // of landmarks at a time, as registers allow

// Within a unit or two in the last place, from exp(-80) to exp(80), where it levels off.
inline Floats exp(Floats x) {
  using Bits = Vec<std::uint32_t>;
  constexpr float kRounder =
      0x1.8p23f;  // adding it leaves the nearest whole number in the low bits
  x = clamp(x, splat(-80.0f), splat(80.0f));
  const Floats shifted = x * 1.442695041f + kRounder, twos = shifted - kRounder;
  // log 2 is in two parts, of which the first multiplies exactly.
  const Floats rest = (x - twos * 0.693359375f) + twos * 2.12194440e-4f;
  Floats series = rest * (1.0f / 5040) + 1.0f / 720;
  constexpr float kTerms[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
  for (const float term : kTerms) series = series * rest + term;
  return Floats(Bits(series) + (Bits(shifted) << 23));
}

void exponentiate(float* values, std::size_t count, float factor) {
  for (std::size_t i = 0; i < count; i += kFloats) {
    const int taken = int(min<std::size_t>(count - i, kFloats));
    const Floats result =
        exp(factor * (taken == kFloats ? load(values + i) : load_first(values + i, taken)));
    if (taken == kFloats) {
      store(values + i, result);
    } else {
      for (int lane = 0; lane < taken; ++lane) values[i + lane] = result[lane];
    }
  }
}

void sums(const GaussianJob& job, double* results) {
  const int dimension = job.dimension;
  float lengths[kGaussianRows];
  for (int r = 0; r < kGaussianRows; ++r) {
    Floats squares{};
    for (int d = 0; d < dimension; d += kFloats) {
      const Floats values = load_first(job.rows[r] + d, min(dimension - d, kFloats));
      squares += values * values;
    }
    lengths[r] = sum_of(squares);
  }

  Floats totals[kGaussianRows] = {};
  for (int first = 0; first < job.landmarks; first += kVectors * kFloats) {
    const float* line =
        job.panels + std::ptrdiff_t(first / kPanel) * (dimension + 1) * kPanel + first % kPanel;
    Floats products[kGaussianRows][kVectors] = {};
    for (int d = 0; d < dimension; ++d, line += kPanel) {
#pragma GCC unroll 4
      for (int r = 0; r < kGaussianRows; ++r) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v)
          products[r][v] += job.rows[r][d] * load(line + v * kFloats);
      }
    }
#pragma GCC unroll 4
    for (int r = 0; r < kGaussianRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const Floats distances = lengths[r] - 2 * products[r][v] + load(line + v * kFloats);
        totals[r] += exp(job.factor * distances) * load(job.coefficients[r] + first + v * kFloats);
      }
    }
  }
  for (int r = 0; r < kGaussianRows; ++r) results[r] = sum_of(totals[r]);
}

}  // namespace

extern const GaussianKernels gaussian{exponentiate, sums};

}  // namespace ctxdet::CTXDET_LEVEL
