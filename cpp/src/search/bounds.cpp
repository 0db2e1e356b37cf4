#include "search/bounds.h"

#include <limits>

namespace ctxdet {
namespace {

// Moving a corner away from the intervals' middles adds or removes a rectangle within one of four
// quadrants. `sign` is that of the corner's table entry in the box sum.
double corner_slack(const SumTable& table, Interval x, Interval y, double sign) {
  if (x.low == x.high || y.low == y.high) return 0;
  const int columns[] = {x.low, x.middle(), x.high}, rows[] = {y.low, y.middle(), y.high};
  double sums[3][2], mass[3][2];
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 2; ++j) {
      sums[i][j] = table.sums(rows[i])[columns[j + 1]] - table.sums(rows[i])[columns[j]];
      mass[i][j] = table.mass(rows[i])[columns[j + 1]] - table.mass(rows[i])[columns[j]];
    }
  }
  double most = 0;
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 2; ++j) {
      const double sum = sums[i + 1][j] - sums[i][j];
      most = std::max(most, mass[i + 1][j] - mass[i][j] + (i == j ? sign : -sign) * sum);
    }
  }
  return 0.5 * most;
}

// Any rectangle is the set's middle one, plus a signed strip for each edge, plus four corners. A
// strip depends on its own edge alone, so its best value is exact. Only the corners have slack.
double ordered_bound(SumTable& table, const BoxSet& set) {
  Strip strips[4];
  for (const Axis axis : {kX, kY}) {
    const auto& [start, end] = set[axis];
    const double* near = table.line(axis, set[other(axis)].start.middle());
    const double* far = table.line(axis, set[other(axis)].end.middle());
    strips[2 * axis] = {near + start.low, far + start.low, start.count()};
    strips[2 * axis + 1] = {far + end.low, near + end.low, end.count()};
  }
  const auto& [left, right] = set[kX];
  const auto& [top, bottom] = set[kY];
  // Each axis's pair of strips holds the middle rectangle once.
  return kernels().search->strip_maxima(strips) -
         table.sum({left.middle(), top.middle(), right.middle(), bottom.middle()}) +
         corner_slack(table, left, top, 1) + corner_slack(table, right, top, -1) +
         corner_slack(table, left, bottom, -1) + corner_slack(table, right, bottom, 1);
}

// Where starts and ends overlap along `axis`, Kadane's algorithm finds the best stretch of the
// band that all rectangles share across it. The band's two flanks add their positive mass.
double band_bound(SumTable& table, const BoxSet& set, Axis axis, int shortest) {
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
    best += table.positive(axis == kX ? Box{start.low, flank.low, end.high, flank.high}
                                      : Box{flank.low, start.low, flank.high, end.high});
  }
  return best;
}

}  // namespace

double mass_bound(const SumTable& table, const BoxSet& set) {
  const Box smallest = core(set);
  return table.positive(largest(set)) + (table.sum(smallest) - table.positive(smallest));
}

double strip_bound(SumTable& table, const BoxSet& set, const std::array<int, 2>& shortest) {
  if (set[kX].ordered() && set[kY].ordered()) return ordered_bound(table, set);
  if (set[kX].ordered()) return band_bound(table, set, kY, shortest[kY]);
  if (set[kY].ordered()) return band_bound(table, set, kX, shortest[kX]);
  return table.positive(largest(set));
}

}  // namespace ctxdet
