#include "search/objective.h"

#include "search/bounds.h"

namespace ctxdet {
namespace {

struct Addend {
  const ScoreMap* map;
  double sign;
  double level = 0;
};

// Builds the table of a signed sum of maps.
class TableBuilder {
 public:
  TableBuilder(std::array<int, 2> extent, bool with_positive, double floor)
      : columns_(extent[kX]), rows_(extent[kY]), with_positive_(with_positive), floor_(floor) {}

  // No legal box covers a cell of `mask`, so dropping its positive value only tightens bounds.
  SumTable build(const std::vector<Addend>& addends, const Grid<const bool>* mask = nullptr) const {
    SumTable table(rows_, columns_, with_positive_);
    const auto* as_given = std::get_if<Grid<const double>>(addends[0].map);
    if (as_given && addends.size() == 1 && addends[0].sign == 1 && addends[0].level == 0 &&
        floor_ == kNoFloor && !mask) {
      for (int y = 0; y < rows_; ++y) table.append_row(as_given->row(y));
      return table;
    }
    const Scratch<double> row(columns_);
    for (int y = 0; y < rows_; ++y) {
      std::fill_n(row.data(), columns_, 0.0);
      for (const Addend& addend : addends) {
        Cells{addend.map, addend.level, floor_}.along(
            y, 0, columns_, [sums = row.data(), sign = addend.sign](int x, double cell) {
              sums[x] += sign * cell;
            });
      }
      for (int x = 0; mask && x < columns_; ++x) {
        if (mask->row(y)[x]) row[x] = std::min(row[x], 0 * row[x]);
      }
      table.append_row(row.data());
    }
    return table;
  }

  SumTable count(const Grid<const bool>& mask) const {
    SumTable table(rows_, columns_, false);
    const Scratch<double> row(columns_);
    for (int y = 0; y < rows_; ++y) {
      std::copy_n(mask.row(y), columns_, row.data());
      table.append_row(row.data());
    }
    return table;
  }

 private:
  int columns_, rows_;
  bool with_positive_;
  double floor_;
};

bool limits_aspect(const Limits& limits) {
  return limits.min_aspect > 0 || std::isfinite(limits.max_aspect);
}

}  // namespace

double loss_bound(const Score& score, const BoxSet& set) {
  if (score.truths.empty()) return 0;
  double overlap = 0;
  for (const RealBox& truth : score.truths) overlap = std::max(overlap, least_iou(set, truth));
  return score.loss_weight * (1 - overlap);
}

Box rectangle(const Box& box, const std::array<Reach, 2>& reach, std::array<int, 2> extent) {
  const BoxSet set = only(box);
  return largest({reach[kX].over(set[kX], box.x1 - box.x0, extent[kX]),
                  reach[kY].over(set[kY], box.y1 - box.y0, extent[kY])});
}

bool is_plain(const Score& score, const Limits& limits) {
  const auto [columns, rows] = extent_of(score.inside);
  return !score.context && score.pyramid.empty() && score.truths.empty() && !limits.mask &&
         limits.min_width == 1 && limits.min_height == 1 && limits.max_width >= columns &&
         limits.max_height >= rows && !limits_aspect(limits);
}

Objective::Objective(const Score& score_, const Limits& limits_, Bound bound, bool with_bounds,
                     double floor)
    : score(score_), limits(limits_), extent(extent_of(score_.inside)), bound_(bound) {
  const TableBuilder builder(extent, with_bounds, floor);
  const Grid<const bool>* mask = limits.mask ? &*limits.mask : nullptr;
  if (mask) masked.emplace(builder.count(*mask));

  // A ring is its outer box less the box. Folding all that spans the box into the same tables
  // lets their values cancel before they are bounded. Eq. 6 does not fold.
  std::vector<Addend> whole_box{{&score.inside, 1, score.threshold}};
  if (score.context) {
    const Reach grown{.theta = score.theta};
    terms.push_back({builder.build({{&*score.context, 1}}), {grown, grown}});
    if (bound == Bound::paper) {
      terms.push_back({builder.build({{&*score.context, -1}}), {}});
    } else {
      whole_box.push_back({&*score.context, -1});
    }
  }
  if (score.pyramid.empty()) terms.push_back({builder.build(whole_box, mask), {}});
  for (const PyramidLevel& level : score.pyramid) {
    for (int part = 0; part < level.n * level.n; ++part) {
      std::vector<Addend> addends = whole_box;
      addends.push_back({&level.maps[part], 1});
      terms.push_back({builder.build(addends, mask), part_of(level.n, part)});
    }
    whole_box.clear();
  }
}

double Objective::total_mass() const {
  double mass = 0;
  for (const Term& term : terms) mass += term.table.total_mass();
  return mass;
}

void Objective::take(const Box& box) {
  taken.push_back({double(box.x0), double(box.y0), double(box.x1), double(box.y1)});
}

Interval Objective::heights(int width) const {
  Interval legal{limits.min_height, std::min(limits.max_height, extent[kY])};
  if (!limits_aspect(limits)) return legal;
  // Start one beyond the estimate, and let the division that defines the aspect decide.
  const auto near = [&](double height) { return int(std::min<double>(height, kMaxMapSide + 2)); };
  legal.low = std::max(legal.low, near(width / limits.max_aspect) - 1);
  legal.high = std::min(legal.high, near(width / limits.min_aspect) + 1);
  while (legal.low <= legal.high && double(width) / legal.low > limits.max_aspect) ++legal.low;
  while (legal.low <= legal.high && double(width) / legal.high < limits.min_aspect) --legal.high;
  return legal;
}

bool Objective::narrow(BoxSet& set) const {
  if (!limit_length(set[kX], limits.min_width, limits.max_width)) return false;
  const int narrowest = std::max(set[kX].shortest(), limits.min_width);
  const int widest = std::min(set[kX].longest(), limits.max_width);
  if (!limit_length(set[kY], heights(narrowest).low, heights(widest).high)) return false;
  if (masked && !avoid_mask(set)) return false;
  return std::none_of(taken.begin(), taken.end(),
                      [&](const RealBox& box) { return least_iou(set, box) > max_iou; });
}

// Pulls each edge in to where it can go from the core without covering a masked cell.
bool Objective::avoid_mask(BoxSet& set) const {
  const Box shared = core(set);
  if (sum_over(*masked, shared) > 0) return false;
  const auto furthest = [&](int Box::* edge, int limit) {
    Box box = shared;
    int clear = shared.*edge;
    while (clear != limit) {
      const int step = limit > clear ? 1 : -1;
      box.*edge = limit - (limit - clear) / 2;
      if (sum_over(*masked, box) > 0) {
        limit = box.*edge - step;
      } else {
        clear = box.*edge;
      }
    }
    return clear;
  };
  if (set[kX].ordered()) {
    set[kX].start.low = furthest(&Box::x0, set[kX].start.low);
    set[kX].end.high = furthest(&Box::x1, set[kX].end.high);
  }
  if (set[kY].ordered()) {
    set[kY].start.low = furthest(&Box::y0, set[kY].start.low);
    set[kY].end.high = furthest(&Box::y1, set[kY].end.high);
  }
  // Narrower edges may have left only boxes of an illegal size.
  return set[kX].longest() >= limits.min_width && set[kY].longest() >= limits.min_height;
}

double Objective::bound(const BoxSet& set) {
  const std::array shortest{std::max(set[kX].shortest(), limits.min_width),
                            std::max(set[kY].shortest(), limits.min_height)};
  double total = loss_bound(score, set);
  for (auto& [table, reach] : terms) {
    const BoxSet rectangles{reach[kX].over(set[kX], shortest[kX], extent[kX]),
                            reach[kY].over(set[kY], shortest[kY], extent[kY])};
    total += bound_ == Bound::paper
                 ? mass_bound(table, rectangles)
                 : strip_bound(table, rectangles,
                               {shortest[kX] / reach[kX].parts, shortest[kY] / reach[kY].parts});
  }
  return total;
}

double Objective::score_of(const Box& box) const {
  double total = loss_bound(score, only(box));
  for (const auto& [table, reach] : terms) total += sum_over(table, rectangle(box, reach, extent));
  return total;
}

}  // namespace ctxdet
