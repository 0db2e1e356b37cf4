// The vector loops of exponential kernels, and of the products in them.
#pragma once

#include <cstddef>

namespace ctxdet {

inline constexpr int kPanel = 64;  // columns of a matrix that are stored together
inline constexpr int kGaussianRows = 4;

// With f = -log2(e) / width, a kernel value is 2 to the power f |x|^2 + f |l|^2 - 2 f x . l.
struct GaussianJob {
  const float* panels;  // of landmarks: a line of -2 f l for each dimension, and one of f |l|^2
  int landmarks, dimension;  // the first with padding, whose coefficients are 0
  float factor;              // f
  int* columns;              // room for `dimension` numbers
  const float* rows[kGaussianRows];
  const float* coefficients[kGaussianRows];
};

struct GaussianLoops {
  // Turns each value v into exp(factor * v).
  void (*exponentiate)(float* values, std::size_t count, float factor);
  void (*sums)(const GaussianJob& job, double* sums);
  // Adds each of kGaussianRows rows times some lines of a panel to its kPanel sums.
  void (*add_products)(const float* const* rows, const float* lines, int count, float* sums);
};

}  // namespace ctxdet
