// A score map as the search reads it.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "ctxdet/search.h"

namespace ctxdet {

inline constexpr double kNoFloor = -std::numeric_limits<double>::infinity();

// (columns, rows)
inline std::array<int, 2> extent_of(const ScoreMap& map) {
  return std::visit([](const auto& grid) { return std::array{grid.columns, grid.rows}; }, map);
}

// A cell counts as max(value - level, floor).
struct Cells {
  const ScoreMap* map;
  double level = 0;
  double floor = kNoFloor;

  // Calls `use(x, cell)` along row y, from x0 up to x1.
  template <class Use>
  void along(int y, int x0, int x1, Use use) const {
    std::visit(
        [=, *this](const auto& grid) {
          const auto* values = grid.row(y);
          for (int x = x0; x < x1; ++x) use(x, std::max(values[x] - level, floor));
        },
        *map);
  }
};

}  // namespace ctxdet
