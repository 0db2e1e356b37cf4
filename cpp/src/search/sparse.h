// A map without its lines of zeros, which cannot matter to a plain box with a positive sum. At one
// cell per pixel, features leave most lines empty.
#pragma once

#include <optional>
#include <vector>

#include "ctxdet/search.h"
#include "utils/scratch.h"

namespace ctxdet {

class PackedMap {
 public:
  // Nothing, unless packing drops enough to pay for the copy.
  static std::optional<PackedMap> of(const ScoreMap& map);

  Grid<const double> grid() const {
    return {values_.data(), int(rows_.size()), int(columns_.size())};
  }

  // The smallest box of the original map that holds the same values.
  Box unpack(const Box& box) const {
    return {columns_[box.x0], rows_[box.y0], columns_[box.x1 - 1] + 1, rows_[box.y1 - 1] + 1};
  }

 private:
  PackedMap(std::vector<int> rows, std::vector<int> columns)
      : rows_(std::move(rows)),
        columns_(std::move(columns)),
        values_(rows_.size() * columns_.size()) {}

  template <class T>
  static std::optional<PackedMap> pack(const Grid<const T>& map);

  std::vector<int> rows_, columns_;
  Scratch<double> values_;
};

}  // namespace ctxdet
