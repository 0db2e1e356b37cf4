// Kernel functions that share their landmarks, one for each of some classes:
//
//   f(row) = sum over landmarks j of coefficients[j] * kernel(row, landmark j) + constant
//
// The linear kernel needs no landmarks: its coefficients weigh the row itself. In place of a kernel
// there can be "trees", whose sum has one coefficient.
#pragma once

#include <optional>
#include <span>

#include "ctxdet/gaussian.h"
#include "learn/forest.h"
#include "models/record.h"

namespace ctxdet {

class Term {
 public:
  Term(const Record& record, int class_count);

  // Whether the class has a function here. A label outside the classes has none.
  bool covers(int label) const;

  // Adds f(row) to the value of each candidate whose class has a function. `rows` has one row for
  // each candidate, or one for all. No row's rounding depends on another.
  void add(Grid<const float> rows, std::span<const int> labels, double* values, int threads) const;

 private:
  std::vector<double> sums(Grid<const float> rows, std::span<const int> functions,
                           int threads) const;

  Record record_;  // owns the arrays
  std::string kernel_;
  float width_ = 1;
  Grid<const float> landmarks_, coefficients_;
  std::vector<double> constants_;
  std::vector<int> function_of_class_;
  std::optional<GaussianSums> gaussian_;
  std::optional<Forest> forest_;
};

}  // namespace ctxdet
