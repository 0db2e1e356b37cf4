// Functions of a Gaussian kernel that share their landmarks:
//
//   f_k(x) = sum over landmarks j of coefficients[k][j] * exp(-|x - landmark_j|^2 / width)
#pragma once

#include <span>
#include <vector>

#include "ctxdet/grid.h"

namespace ctxdet {

class GaussianSums {
 public:
  // Copies both. `coefficients` has a row for each function and a column for each landmark.
  GaussianSums(Grid<const float> landmarks, float width, Grid<const float> coefficients);

  // Writes f_k(x) for each row x, with k from `functions`. No row's rounding depends on another.
  void evaluate(Grid<const float> rows, std::span<const int> functions, double* values) const;

 private:
  int dimension_, functions_, room_;
  double factor_;
  std::vector<float> landmarks_, coefficients_;
};

}  // namespace ctxdet
