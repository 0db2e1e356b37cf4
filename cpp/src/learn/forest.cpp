#include "learn/forest.h"

#include <algorithm>
#include <span>

#include "simd/loops.h"
#include "utils/require.h"

namespace ctxdet {

Forest::Forest(Grid<const float> columns, Grid<const float> thresholds, Grid<const float> values)
    : thresholds_(thresholds), values_(values) {
  constexpr float kMaxColumn = 1 << 24;  // single precision counts exactly up to here
  const std::size_t trees = values.rows;
  require(columns.size() == trees * kTreeSplits && thresholds.size() == columns.size() &&
              values.size() == trees * kTreeNodes,
          "each tree needs a column and a threshold for each split, and a value for each node");
  for (const float column : std::span(columns.data, columns.size())) {
    require(column >= 0 && column < kMaxColumn, "a tree tests a column that cannot exist");
    offsets_.push_back(int(column) * kForestRows);
    columns_needed_ = std::max(columns_needed_, int(column) + 1);
  }
}

void Forest::evaluate(Grid<const float> rows, double* sums) const {
  require(rows.columns >= columns_needed_, "a tree tests a column that the rows lack");
  const ForestJob job{values_.rows, offsets_.data(), thresholds_.data, values_.data};
  std::vector<float> by_column(std::size_t(columns_needed_) * kForestRows);
  for (int first = 0; first < rows.rows; first += kForestRows) {
    const int count = std::min(kForestRows, rows.rows - first);
    for (int lane = 0; lane < count; ++lane) {
      const float* row = rows.row(first + lane);
      for (int column = 0; column < columns_needed_; ++column) {
        by_column[std::size_t(column) * kForestRows + lane] = row[column];
      }
    }
    float results[kForestRows];
    loops().forest->sums(job, by_column.data(), count, results);
    std::copy_n(results, count, sums + first);
  }
}

}  // namespace ctxdet
