#include "simd/gaussian.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

constexpr int kVectors = kFloats == 16 ? 4 : 2;  // of landmarks at a time, as registers allow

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

extern const GaussianLoops gaussian{exponentiate, sums};

}  // namespace ctxdet::CTXDET_LEVEL
