#include "search/kadane.h"

#include <utility>

namespace ctxdet {
namespace {

constexpr int kStepsPerLook = 1 << 18;

// A table whose lines are as short as they can be, since the work grows with their square.
struct Lines {
  const double* table;
  std::ptrdiff_t stride;
  int count, last;
};

// The best stretch of lines between the indices `pair`.
Interval best_stretch(const Lines& lines, const int* pair) {
  Interval stretch{0, 1};
  double lowest = 0, best = -std::numeric_limits<double>::infinity();
  for (int i = 1, start = 0; i < lines.count; ++i) {
    const double* line = lines.table + i * lines.stride;
    const double sum = line[pair[1]] - line[pair[0]];
    if (sum - lowest > best) {
      best = sum - lowest;
      stretch = {start, i};
    }
    if (sum <= lowest) {
      lowest = sum;
      start = i;
    }
  }
  return stretch;
}

}  // namespace

double kadane_steps(std::array<int, 2> extent) {
  const auto [shorter, longer] = std::minmax(extent[kX], extent[kY]);
  return 0.5 * shorter * shorter * longer / kernels().search->lanes;
}

bool kadane_sweep(const Objective& objective, Budget& budget, Incumbent& best) {
  const SumTable& table = objective.terms[0].table;
  const auto [columns, rows] = objective.extent;
  const bool turned = rows < columns;
  Lines lines{table.sums(0), table.stride(), rows + 1, columns};
  const int turned_stride = round_up(rows + 1 + kTablePad, kTablePad) | kTablePad;
  const Scratch<double> transposed(turned ? std::size_t(columns + 1) * turned_stride : 0);
  if (turned) {
    for (int x = 0; x <= columns; ++x) {
      double* line = &transposed[std::size_t(x) * turned_stride];
      for (int y = 0; y <= rows; ++y) line[y] = table.sums(y)[x];
      std::fill_n(line + rows + 1, kTablePad, 0.0);
    }
    lines = {transposed.data(), turned_stride, columns + 1, rows};
  }

  int pair[2] = {0, 0}, start = 0;
  for (double steps = 0; start < lines.last; start += kKadaneStarts) {
    best.score = kernels().search->kadane(lines.table, lines.stride, lines.count, start, lines.last,
                                          best.score, pair);
    steps += double(lines.count) * (lines.last - start);
    if (steps > kStepsPerLook) {
      steps = 0;
      budget.look_at_clock();
      if (budget.spent()) break;
    }
  }
  if (pair[1] > 0) {
    const auto [low, high] = best_stretch(lines, pair);
    best.box = turned ? Box{low, pair[0], high, pair[1]} : Box{pair[0], low, pair[1], high};
  }
  return start >= lines.last;
}

}  // namespace ctxdet
