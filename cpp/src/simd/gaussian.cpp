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

inline void add_line(const float* const* rows, std::ptrdiff_t d, const float* lines,
                     Products& products) {
  const float* line = lines + d * kPanel;
#pragma GCC unroll 4
  for (int r = 0; r < kGaussianRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) products[r][v] += rows[r][d] * load(line + v * kFloats);
  }
}

void add_products(const float* const* rows, const float* lines, int count, float* sums) {
  for (int first = 0; first < kPanel; first += kVectors * kFloats) {
    Products products = {};
    for (int d = 0; d < count; ++d) add_line(rows, d, lines + first, products);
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

// Lists the columns that are not all 0, and counts them. Most of those of the cues by class are 0,
// since an image has few of the classes. It also gives each row's f |x|^2.
int used_columns(const GaussianJob& job, float* lengths) {
  Floats squares[kGaussianRows] = {};
  int count = 0;
  for (int first = 0; first < job.dimension; first += kFloats) {
    const int taken = min(job.dimension - first, kFloats);
    Floats mass{};
    for (int r = 0; r < kGaussianRows; ++r) {
      const Floats values = load_first(job.rows[r] + first, taken);
      squares[r] += values * values;
      mass += abs(values);
    }
    const unsigned is_used = above(mass, Floats{});
    for (int lane = 0; lane < taken; ++lane) {  // a branch here would often be guessed wrongly
      job.columns[count] = first + lane;
      count += (is_used >> lane) & 1;
    }
  }
  for (int r = 0; r < kGaussianRows; ++r) lengths[r] = job.factor * sum_of(squares[r]);
  return count;
}

void sums(const GaussianJob& job, double* results) {
  float lengths[kGaussianRows];
  const int count = used_columns(job, lengths);
  Floats totals[kGaussianRows] = {};
  for (int first = 0; first < job.landmarks; first += kVectors * kFloats) {
    const float* panel =
        job.panels + std::ptrdiff_t(first / kPanel) * (job.dimension + 1) * kPanel + first % kPanel;
    Products powers;
#pragma GCC unroll 4
    for (int r = 0; r < kGaussianRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        powers[r][v] = lengths[r] + load(panel + job.dimension * kPanel + v * kFloats);
      }
    }
    for (int k = 0; k < count; ++k) add_line(job.rows, job.columns[k], panel, powers);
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
