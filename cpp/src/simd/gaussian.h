// The vector loops of exponential kernels.
#pragma once

#include <cstddef>

namespace ctxdet {

// Landmarks come in panels of this many: a line for each dimension, and one of squared lengths.
inline constexpr int kPanel = 64;
inline constexpr int kGaussianRows = 4;

struct GaussianJob {
  const float* panels;
  int landmarks, dimension;  // with padding, whose coefficients are 0
  float factor;              // -1 / width
  const float* rows[kGaussianRows];
  const float* coefficients[kGaussianRows];
};

struct GaussianLoops {
  // Turns each value v into exp(factor * v).
  void (*exponentiate)(float* values, std::size_t count, float factor);
  void (*sums)(const GaussianJob& job, double* sums);
};

}  // namespace ctxdet
