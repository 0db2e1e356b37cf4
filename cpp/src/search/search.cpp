#include "ctxdet/search.h"

#include <cmath>

#include "require.h"
#include "search/branch_and_bound.h"
#include "search/sparse.h"

namespace ctxdet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMaxPyramidParts = 16;
constexpr int kTooSmallToPack = 1000;  // cells

// Tables with this much more mass than the best score may have rounded away digits that matter.
constexpr double kSuspectRange = 1e7;

std::vector<const ScoreMap*> maps_of(const Score& score) {
  std::vector<const ScoreMap*> maps{&score.inside};
  if (score.context) maps.push_back(&*score.context);
  for (const PyramidLevel& level : score.pyramid) {
    for (const ScoreMap& map : level.maps) maps.push_back(&map);
  }
  return maps;
}

void check(const Score& score, const Limits& limits, const Effort& effort) {
  const auto extent = extent_of(score.inside);
  const auto maps = maps_of(score);
  require(extent[kX] > 0 && extent[kY] > 0, "the map is empty");
  require(std::max(extent[kX], extent[kY]) <= kMaxMapSide &&
              double(extent[kX]) * extent[kY] * maps.size() <= kMaxMapCells,
          "a search takes at most 64,000,000 cells over all its maps, and 100,000 along a side");
  for (const ScoreMap* map : maps) require(extent_of(*map) == extent, "the maps differ in shape");
  for (const PyramidLevel& level : score.pyramid) {
    require(
        level.n >= 1 && level.n <= kMaxPyramidParts && int(level.maps.size()) == level.n * level.n,
        "a pyramid level needs n * n maps, with n from 1 to 16");
  }
  require(!limits.mask || std::array{limits.mask->columns, limits.mask->rows} == extent,
          "the mask and the map differ in shape");
  require(score.theta >= 0 && std::isfinite(score.theta), "theta must be finite and at least 0");
  require(score.loss_weight >= 0 && std::isfinite(score.loss_weight),
          "loss_weight must be finite and at least 0");
  for (const RealBox& box : score.truths) {
    require(box.x0 <= box.x1 && box.y0 <= box.y1 &&
                std::isfinite((box.x1 - box.x0) * (box.y1 - box.y0)),
            "true boxes must be finite, and end after they start");
  }
  require(limits.min_width >= 1 && limits.min_height >= 1, "min_size must be at least 1");
  require(limits.min_width <= limits.max_width && limits.min_height <= limits.max_height,
          "min_size must not exceed max_size");
  require(std::max(limits.max_width, limits.max_height) <= kMaxMapSide,
          "max_size must be at most 100,000");
  require(!std::signbit(limits.min_aspect) && limits.min_aspect <= limits.max_aspect &&
              limits.max_aspect > 0,
          "aspect must be (lowest, highest), from 0 up");
  require(!std::isnan(limits.min_score), "min_score must be a number");
  require(effort.seconds >= 0 && effort.splits >= 0, "a budget must be at least 0");
}

// The sum of `term(cell)` over the cells of `area` that lie outside `hole`.
template <class Term>
double add_up(const ScoreMap& map, const Box& area, const Box& hole, Term term) {
  double total = 0;
  std::visit(
      [&](const auto& grid) {
        for (int y = area.y0; y < area.y1; ++y) {
          for (int x = area.x0; x < area.x1; ++x) {
            const bool in_hole = x >= hole.x0 && x < hole.x1 && y >= hole.y0 && y < hole.y1;
            if (!in_hole) total += term(double(grid.row(y)[x]));
          }
        }
      },
      map);
  return total;
}

// The box's score from the maps themselves, untouched by cells that it does not cover.
double direct_score(const Objective& objective, const Box& box) {
  const Score& score = objective.score;
  const auto same = [](double value) { return value; };
  double total = add_up(score.inside, box, {}, same) + objective.loss_bound(only(box));
  if (score.context) {
    const Reach grown{.theta = score.theta};
    total += add_up(*score.context, objective.rectangle(box, {grown, grown}), box, same);
  }
  for (const PyramidLevel& level : score.pyramid) {
    for (int part = 0; part < level.n * level.n; ++part) {
      total += add_up(level.maps[part], objective.rectangle(box, part_of(level.n, part)), {}, same);
    }
  }
  return total;
}

// A cell such as -1e30, put there to forbid it, swamps every table entry after it. But no box that
// holds a cell below -(all positive mass + a known score's size) can win, so such cells can be
// raised to there, and the search run again on tables that keep their digits.
Found without_swamping(const Objective& first, Found found, Bound bound, bool with_bounds,
                       Budget& budget) {
  const Box everything{0, 0, first.extent[kX], first.extent[kY]};
  const auto over_all_maps = [&](auto term) {
    double total = 0;
    for (const ScoreMap* map : maps_of(first.score)) total += add_up(*map, everything, {}, term);
    return total;
  };
  const double most = over_all_maps([](double value) { return std::max(value, 0.0); }) +
                      (first.score.truths.empty() ? 0 : first.score.loss_weight);
  found.score = direct_score(first, found.box);
  for (double mass = first.total_mass(); found.score < most;) {
    const double floor = -2 * (most + std::abs(found.score));
    const double raised =
        over_all_maps([&](double value) { return std::abs(std::max(value, floor)); });
    if (raised * 16 > mass) break;
    mass = raised;
    Objective objective(first.score, first.limits, bound, with_bounds, floor);
    objective.taken = first.taken;
    objective.max_iou = first.max_iou;
    const Found again = *branch_and_bound(objective, bound, -kInfinity, budget);
    const double score = direct_score(first, again.box), ceiling = again.score + again.gap;
    if (score >= found.score) found = {again.box, score, 0, 0};
    found.gap = again.gap > 0 ? std::max(0.0, ceiling - found.score) : 0;
    found.splits = again.splits;
  }
  return found;
}

std::vector<Found> search(const Score& score, int count, double max_iou, const Limits& limits,
                          const Effort& effort) {
  const bool with_bounds = !sweeps_everything(score, limits, effort.bound, count);
  Objective objective(score, limits, effort.bound, with_bounds, -kInfinity);
  const double mass = objective.total_mass();
  require(mass < 1e300, "the maps must be finite, and their absolute values add up to under 1e300");
  objective.max_iou = max_iou;

  std::vector<Found> boxes;
  while (int(boxes.size()) < count) {
    Budget budget(effort);
    // Rounding must not hide a box that passes min_score, so leave the last word to the check
    // below.
    const double start = limits.min_score - mass / (kSuspectRange * kSuspectRange) * 100;
    auto found = branch_and_bound(objective, effort.bound, start, budget);
    if (found && mass > kSuspectRange * std::abs(found->score)) {
      found = without_swamping(objective, *found, effort.bound, with_bounds, budget);
    }
    if (!found || found->score <= limits.min_score) break;
    boxes.push_back(*found);
    objective.take(found->box);
    if (effort.poll && boxes.size() % 64 == 0) effort.poll();
  }
  return boxes;
}

}  // namespace

std::vector<Found> best_boxes(const Score& score, int count, double max_iou, const Limits& limits,
                              const Effort& effort) {
  check(score, limits, effort);
  require(count >= 0, "the number of boxes must be at least 0");
  require(max_iou >= 0 && max_iou < 1, "max_iou must be at least 0 and below 1");
  const auto [columns, rows] = extent_of(score.inside);
  if (count == 1 && effort.bound == Bound::strips && is_plain(score, limits) &&
      columns * rows > kTooSmallToPack) {
    if (const auto packed = PackedMap::of(score.inside)) {
      Score smaller;
      smaller.inside = packed->grid();
      auto boxes = search(smaller, 1, max_iou, limits, effort);
      for (Found& found : boxes) found.box = packed->unpack(found.box);
      return boxes;
    }
  }
  return search(score, count, max_iou, limits, effort);
}

std::optional<Found> best_box(const Score& score, const Limits& limits, const Effort& effort) {
  const auto boxes = best_boxes(score, 1, 0, limits, effort);
  return boxes.empty() ? std::nullopt : std::optional(boxes[0]);
}

}  // namespace ctxdet
