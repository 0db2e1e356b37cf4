#include "ctxdet/search.h"

#include <cmath>

#include "search/branch_and_bound.h"
#include "search/general.h"
#include "search/plain.h"
#include "search/sparse.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr int kMaxPyramidParts = 16;
constexpr int kTooSmallToPack = 20'000;  // cells

// Tables with this much more mass than the best score may have rounded away digits that matter.
constexpr double kSuspectRange = 1e7;
constexpr double kRoundedShare = 1e-12;  // of their mass: more than tables ever round away

// Calls `use` with the cells of each of the score's maps.
template <class Use>
void for_each_map(const Score& score, Use use) {
  use(Cells{&score.inside, score.threshold});
  if (score.context) use(Cells{&*score.context});
  for (const PyramidLevel& level : score.pyramid) {
    for (const ScoreMap& map : level.maps) use(Cells{&map});
  }
}

void check(const Score& score, const Limits& limits, const Effort& effort) {
  const auto extent = extent_of(score.inside);
  double cells = 0;
  for_each_map(score, [&](const Cells& given) {
    require(extent_of(*given.map) == extent, "the maps differ in shape");
    cells += double(extent[kX]) * extent[kY];
  });
  require(extent[kX] > 0 && extent[kY] > 0, "the map is empty");
  require(std::max(extent[kX], extent[kY]) <= kMaxMapSide && cells <= kMaxMapCells,
          "a search takes at most 64,000,000 cells over all its maps, and 100,000 along a side");
  for (const PyramidLevel& level : score.pyramid) {
    require(
        level.n >= 1 && level.n <= kMaxPyramidParts && int(level.maps.size()) == level.n * level.n,
        "a pyramid level needs n * n maps, with n from 1 to 16");
  }
  require(!limits.mask || std::array{limits.mask->columns, limits.mask->rows} == extent,
          "the mask and the map differ in shape");
  require(std::isfinite(score.threshold), "threshold must be finite");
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
double add_up(const Cells& cells, const Box& area, const Box& hole, Term term) {
  double total = 0;
  for (int y = area.y0; y < area.y1; ++y) {
    cells.along(y, area.x0, area.x1, [&](int x, double cell) {
      if (x < hole.x0 || x >= hole.x1 || y < hole.y0 || y >= hole.y1) total += term(cell);
    });
  }
  return total;
}

// The box's score from the maps themselves, untouched by cells that it does not cover.
double direct_score(const Score& score, const Box& box) {
  const auto extent = extent_of(score.inside);
  const auto same = [](double value) { return value; };
  double total =
      add_up({&score.inside, score.threshold}, box, {}, same) + loss_bound(score, only(box));
  if (score.context) {
    const Reach grown{.theta = score.theta};
    total += add_up({&*score.context}, rectangle(box, {grown, grown}, extent), box, same);
  }
  for (const PyramidLevel& level : score.pyramid) {
    for (int part = 0; part < level.n * level.n; ++part) {
      total +=
          add_up({&level.maps[part]}, rectangle(box, part_of(level.n, part), extent), {}, same);
    }
  }
  return total;
}

// A cell such as -1e30, put there to forbid it, swamps every table entry after it. But no box that
// holds a cell below -(all positive mass + a known score's size) can win, so such cells can be
// raised to there, and the search run again on tables that keep their digits.
template <class WithFloor>
Found without_swamping(const Score& score, Found found, double mass, WithFloor search_with_floor,
                       Budget& budget) {
  const auto [columns, rows] = extent_of(score.inside);
  const Box everything{0, 0, columns, rows};
  const auto over_all_maps = [&](auto term) {
    double total = 0;
    for_each_map(score, [&](const Cells& cells) { total += add_up(cells, everything, {}, term); });
    return total;
  };
  const double most = over_all_maps([](double value) { return std::max(value, 0.0); }) +
                      (score.truths.empty() ? 0 : score.loss_weight);
  const double first_ceiling = std::min(most, found.score + found.gap + mass * kRoundedShare);
  found.score = direct_score(score, found.box);
  if (found.gap > 0) found.gap = std::max(0.0, first_ceiling - found.score);
  // A budget can leave a box that holds such a cell. Then first hope for one that scores far more.
  for (bool hoping = most > 0 && found.score < -most; found.score < most; hoping = false) {
    const double floor = -2 * (most + (hoping ? most : std::abs(found.score)));
    const double raised =
        over_all_maps([&](double value) { return std::abs(std::max(value, floor)); });
    if (raised * 16 > mass) break;
    const Found again = *search_with_floor(floor).best(-kInfinity, budget);
    if (const double direct = direct_score(score, again.box); direct >= found.score) {
      found.box = again.box;
      found.score = direct;
    }
    if (hoping && found.score < -most) continue;  // then the floor was too high to prove anything
    mass = raised;
    found.gap = again.gap > 0 ? std::max(0.0, again.score + again.gap - found.score) : 0;
    found.splits = again.splits;
  }
  return found;
}

// The best box of `search`, if it scores above `min_score`. `with_floor` makes that search anew.
template <class Search, class WithFloor>
std::optional<Found> next_box(Search&& search, WithFloor with_floor, const Score& score,
                              double min_score, const Effort& effort) {
  const double mass = search.total_mass();
  require(mass < 1e300, "the maps must be finite, and their absolute values add up to under 1e300");
  Budget budget(effort);
  // Rounding must not hide a box that passes min_score, so leave the last word to the check below.
  auto found = search.best(min_score - mass * kRoundedShare, budget);
  if (found && mass > kSuspectRange * std::abs(found->score)) {
    found = without_swamping(score, *found, mass, with_floor, budget);
  }
  return found && found->score > min_score ? found : std::nullopt;
}

std::optional<Found> plain_box(const Score& score, double min_score, const Effort& effort) {
  const auto search = [&](const Score& own) {
    const auto with_floor = [&](double floor) {
      return PlainSearch({&own.inside, own.threshold, floor});
    };
    return next_box(with_floor(kNoFloor), with_floor, own, min_score, effort);
  };
  const auto [columns, rows] = extent_of(score.inside);
  if (score.threshold == 0 && columns * rows > kTooSmallToPack) {
    if (const auto packed = PackedMap::of(score.inside)) {
      Score smaller;
      smaller.inside = packed->grid();
      if (auto found = search(smaller); found && found->score > 0) {
        found->box = packed->unpack(found->box);
        return found;
      }
    }
  }
  return search(score);
}

}  // namespace

std::vector<Found> best_boxes(const Score& score, int count, double max_iou, const Limits& limits,
                              const Effort& effort) {
  check(score, limits, effort);
  require(count >= 0, "the number of boxes must be at least 0");
  require(max_iou >= 0 && max_iou < 1, "max_iou must be at least 0 and below 1");
  std::vector<Found> boxes;
  if (count > 0 && effort.bound == Bound::strips && is_plain(score, limits)) {
    const auto found = plain_box(score, limits.min_score, effort);
    if (found) boxes.push_back(*found);
    if (!found || count == 1) return boxes;
  }

  const auto with_floor = [&](double floor) {
    GeneralSearch search(score, limits, effort.bound, floor);
    search.objective.max_iou = max_iou;
    for (const Found& found : boxes) search.objective.take(found.box);
    return search;
  };
  GeneralSearch search = with_floor(kNoFloor);
  while (int(boxes.size()) < count) {
    const auto found = next_box(search, with_floor, score, limits.min_score, effort);
    if (!found) break;
    boxes.push_back(*found);
    search.objective.take(found->box);
    if (effort.poll && boxes.size() % 64 == 0) effort.poll();
  }
  return boxes;
}

std::optional<Found> best_box(const Score& score, const Limits& limits, const Effort& effort) {
  const auto boxes = best_boxes(score, 1, 0, limits, effort);
  return boxes.empty() ? std::nullopt : std::optional(boxes[0]);
}

}  // namespace ctxdet
