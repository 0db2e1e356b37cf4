#include "search/plain.h"

#include "search/bounds.h"
#include "search/branch_and_bound.h"
#include "search/kadane.h"

namespace ctxdet {
namespace {

// Costs are in Kadane's vector steps.
constexpr double kWholeMapSteps = 200'000;
constexpr double kStepsPerSplit = 1000;  // of which a split takes about half

// Sets of boxes of tiles. Each stands for the boxes of cells that start and end in its end tiles.
struct Space {
  const TileTable& table;

  static bool narrow(BoxSet& set) {
    return limit_length(set[kX], 1, kMaxMapSide) && limit_length(set[kY], 1, kMaxMapSide);
  }

  double bound(const BoxSet& set) const {
    const auto in_cells = [](const Edges& tiles) {
      return Edges{{kTile * tiles.start.low, kTile * (tiles.start.high + 1)},
                   {kTile * (tiles.end.low - 1), kTile * tiles.end.high}};
    };
    return strip_bound(table, {in_cells(set[kX]), in_cells(set[kY])}, {1, 1});
  }

  bool settle(const BoxSet& set, Incumbent& best) const {
    if (is_single(set)) table.sweep(largest(set), best);
    return is_single(set);
  }
};

// The highest cell, if it scores above `best`.
Incumbent with_highest_cell(const Cells& cells, Incumbent best) {
  const auto [columns, rows] = extent_of(*cells.map);
  for (int y = 0; y < rows; ++y) {
    cells.along(y, 0, columns, [&best, y](int x, double cell) {
      if (cell > best.score) best = {{x, y, x + 1, y + 1}, cell};
    });
  }
  return best;
}

}  // namespace

std::optional<Found> PlainSearch::best(double to_beat, Budget& budget) const {
  const Box tiles = table_.around_positive();
  if (tiles.x1 == 0) return outcome(with_highest_cell(cells_, {{}, to_beat}), 0, budget);
  if (kadane_steps(tiles) <= kWholeMapSteps) {
    Incumbent best{{}, to_beat};
    kadane_sweep(table_.tiles(), tiles, budget, best);
    return outcome(best, 0, budget);
  }

  Space space{table_};
  BranchAndBound search(space, boxes_within(tiles), total_mass(), to_beat, budget);
  // Bounds cannot tell the boxes of a noisy map apart, and Kadane's time does not depend on that.
  search.explore(kadane_steps(tiles) / kStepsPerSplit);
  const bool swept =
      search.should_go_on() && kadane_sweep(table_.tiles(), tiles, budget, search.best);
  if (swept || search.gap() == 0) return outcome(search.best, 0, budget);
  // The budget ran out. The sets that were reached may hold only large boxes, and poor ones.
  search.best = with_highest_cell(cells_, search.best);
  return outcome(search.best, search.gap(), budget);
}

}  // namespace ctxdet
