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

using Products = Floats[kGaussianRows][kVectors];

inline void add_line(const float (&values)[kGaussianRows], const float* line, Products& products) {
#pragma GCC unroll 4
  for (int r = 0; r < kGaussianRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) products[r][v] += values[r] * load(line + v * kFloats);
  }
}

void add_products(const float* const* rows, const float* lines, int count, float* sums) {
  for (int first = 0; first < kPanel; first += kVectors * kFloats) {
    Products products = {};
    for (int d = 0; d < count; ++d) {
      const float values[] = {rows[0][d], rows[1][d], rows[2][d], rows[3][d]};
      add_line(values, lines + d * kPanel + first, products);
    }
#pragma GCC unroll 4
    for (int r = 0; r < kGaussianRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        float* sum = sums + r * kPanel + first + v * kFloats;
        store(sum, load(sum) + products[r][v]);
      }
    }
  }
}

void sums(const GaussianJob& job, double* results) {
  Floats totals[kGaussianRows] = {};
  for (int first = 0; first < job.landmarks; first += kVectors * kFloats) {
    const float* panel =
        job.panels + std::ptrdiff_t(first / kPanel) * (job.dimension + 1) * kPanel + first % kPanel;
    Products powers;
#pragma GCC unroll 4
    for (int r = 0; r < kGaussianRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        powers[r][v] = job.lengths[r] + load(panel + job.dimension * kPanel + v * kFloats);
      }
    }
    for (const GaussianColumn* column = job.columns; column != job.columns_end; ++column) {
      add_line(column->values, panel + std::ptrdiff_t(column->index) * kPanel, powers);
    }
#pragma GCC unroll 4
    for (int r = 0; r < kGaussianRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        totals[r] += exp2(powers[r][v]) * load(job.coefficients[r] + first + v * kFloats);
      }
    }
  }
  for (int r = 0; r < kGaussianRows; ++r) results[r] = sum_of(totals[r]);
}

}  // namespace

extern const GaussianLoops gaussian{exponentiate, sums, add_products};

}  // namespace ctxdet::CTXDET_LEVEL
