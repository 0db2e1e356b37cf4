// A matrix that is laid out for multiplying many rows by it.
#pragma once

#include <vector>

#include "ctxdet/grid.h"

namespace ctxdet {

class Panels {
 public:
  explicit Panels(Grid<const float> matrix);

  int columns() const { return columns_; }

  // Writes each row times the matrix, plus `offsets`. No row's rounding depends on another.
  void multiply(Grid<const float> rows, const float* offsets, float* products) const;

 private:
  int depth_, columns_;
  std::vector<float> panels_;
};

}  // namespace ctxdet
