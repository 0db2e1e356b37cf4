// A sum of decision trees, laid out as simd/forest.h says.
#pragma once

#include <vector>

#include "ctxdet/grid.h"

namespace ctxdet {

class Forest {
 public:
  // Each has a row for each tree. `columns` holds whole numbers. The last two must outlive it.
  Forest(Grid<const float> columns, Grid<const float> thresholds, Grid<const float> values);

  void evaluate(Grid<const float> rows, double* sums) const;

 private:
  std::vector<std::int32_t> offsets_;
  Grid<const float> thresholds_, values_;
  int columns_needed_ = 0;
};

}  // namespace ctxdet
