// Sums over a table's rectangles, and upper bounds on the sum over any rectangle of a set.
// A Table is a SumTable or a TileTable.
#pragma once

#include <limits>

#include "search/box_set.h"
#include "simd/loops.h"

namespace ctxdet {

template <class Table>
double sum_over(const Table& table, const Box& box) {
  return (table.sum_to(box.y1, box.x1) - table.sum_to(box.y1, box.x0)) -
         (table.sum_to(box.y0, box.x1) - table.sum_to(box.y0, box.x0));
}

template <class Table>
double positive_over(const Table& table, const Box& box) {
  return (table.positive_to(box.y1, box.x1) - table.positive_to(box.y1, box.x0)) -
         (table.positive_to(box.y0, box.x1) - table.positive_to(box.y0, box.x0));
}

// The paper's bound: positive mass of the largest rectangle, negative mass of the smallest.
template <class Table>
double mass_bound(const Table& table, const BoxSet& set) {
  const Box smallest = core(set);
  return positive_over(table, largest(set)) +
         (sum_over(table, smallest) - positive_over(table, smallest));
}

// Moving a corner away from (pivot_x, pivot_y) adds or removes a rectangle within one of four
// quadrants. `Sign` is that of the corner's table entry in the box sum.
template <int Sign, class Table>
[[gnu::always_inline]] inline double corner_slack(const Table& table, Interval x, int pivot_x,
                                                  Interval y, int pivot_y) {
  if (x.low == x.high || y.low == y.high) return 0;
  const int columns[] = {x.low, pivot_x, x.high}, rows[] = {y.low, pivot_y, y.high};
  double most = 0;
#pragma GCC unroll 4
  for (int k = 0; k < 4; ++k) {
    const int i = k / 2, j = k % 2;
    const Box quadrant{columns[j], rows[i], columns[j + 1], rows[i + 1]};
    const double positive = positive_over(table, quadrant);
    const bool added = (i == j) == (Sign > 0);
    most = std::max(most, added ? positive : positive - sum_over(table, quadrant));
  }
  return most;
}

// Any rectangle of an ordered set is the set's rectangle `pivot`, plus a signed strip for each
// edge, plus four corners. A strip depends on its own edge alone, so its best value is exact.
template <class Table>
double best_without_corners(Table& table, const BoxSet& set, const Box& pivot) {
  const Interval pivots[] = {{pivot.x0, pivot.x1}, {pivot.y0, pivot.y1}};
  Strip strips[4];
  for (const Axis axis : {kX, kY}) {
    const auto& [start, end] = set[axis];
    const double* near = table.line(axis, pivots[other(axis)].low);
    const double* far = table.line(axis, pivots[other(axis)].high);
    strips[2 * axis] = {near + start.low, far + start.low, start.count()};
    strips[2 * axis + 1] = {far + end.low, near + end.low, end.count()};
  }
  // Each axis's pair of strips holds the pivot once.
  return loops().search->strip_maxima(strips) - sum_over(table, pivot);
}

// Only the corners have slack. Around the smallest rectangle it is all their positive mass. Around
// the middle one it is about a quarter of that, or of their negative mass if that is more.
template <class Table>
double ordered_bound(Table& table, const BoxSet& set) {
  const auto& [left, right] = set[kX];
  const auto& [top, bottom] = set[kY];
  const auto over_corners = [&](auto entry) {
    const auto flanks = [&](int y) {
      return (entry(y, left.high) - entry(y, left.low)) +
             (entry(y, right.high) - entry(y, right.low));
    };
    return (flanks(top.high) - flanks(top.low)) + (flanks(bottom.high) - flanks(bottom.low));
  };
  const double positive = over_corners([&](int y, int x) { return table.positive_to(y, x); });
  const double negative = positive - over_corners([&](int y, int x) { return table.sum_to(y, x); });
  if (1.5 * positive <= negative) return best_without_corners(table, set, core(set)) + positive;

  // Rounded inwards to where the table has lines.
  constexpr int kStep = Table::kStep;
  const Box middle{(left.middle() + kStep - 1) & -kStep, (top.middle() + kStep - 1) & -kStep,
                   right.middle() & -kStep, bottom.middle() & -kStep};
  return best_without_corners(table, set, middle) +
         corner_slack<1>(table, left, middle.x0, top, middle.y0) +
         corner_slack<-1>(table, right, middle.x1, top, middle.y0) +
         corner_slack<-1>(table, left, middle.x0, bottom, middle.y1) +
         corner_slack<1>(table, right, middle.x1, bottom, middle.y1);
}

// Where starts and ends overlap along `axis`, Kadane's algorithm finds the best stretch of the
// band that all rectangles share across it. The band's two flanks add their positive mass.
template <class Table>
double band_bound(Table& table, const BoxSet& set, Axis axis, int shortest) {
  const auto& [start, end] = set[axis];
  const Edges& across = set[other(axis)];
  const double* near = table.line(axis, across.start.high);
  const double* far = table.line(axis, across.end.low);
  double lowest = std::numeric_limits<double>::infinity(), best = -lowest;
  int i = start.low;
  for (; i <= start.high && i + shortest < end.low; ++i)
    lowest = std::min(lowest, far[i] - near[i]);
  int j = std::max(end.low, i + shortest);
  for (; j <= end.high && i <= start.high; ++i, ++j) {
    lowest = std::min(lowest, far[i] - near[i]);
    best = std::max(best, (far[j] - near[j]) - lowest);
  }
  for (; j <= end.high; ++j) best = std::max(best, (far[j] - near[j]) - lowest);

  for (const Interval& flank : {across.start, across.end}) {
    best += positive_over(table, axis == kX ? Box{start.low, flank.low, end.high, flank.high}
                                            : Box{flank.low, start.low, flank.high, end.high});
  }
  return best;
}

// Much tighter than the paper's, for rectangles whose sides are at least `shortest` (by axis).
template <class Table>
double strip_bound(Table& table, const BoxSet& set, const std::array<int, 2>& shortest) {
  if (set[kX].ordered() && set[kY].ordered()) return ordered_bound(table, set);
  if (set[kX].ordered()) return band_bound(table, set, kY, shortest[kY]);
  if (set[kY].ordered()) return band_bound(table, set, kX, shortest[kX]);
  return positive_over(table, largest(set));
}

}  // namespace ctxdet
