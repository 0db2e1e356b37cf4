#include "search/general.h"

#include "search/branch_and_bound.h"
#include "search/sweeper.h"

namespace ctxdet {
namespace {

// Costs are in vector steps.
constexpr double kLeafSteps = 400;
constexpr double kWholeMapSteps = 200'000;

BoxSet all_boxes_of(const Score& score) {
  const auto [columns, rows] = extent_of(score.inside);
  return boxes_within({0, 0, columns, rows});
}

struct Space {
  Objective& objective;
  Sweeper& sweeper;
  bool sweeps;

  bool narrow(BoxSet& set) const { return objective.narrow(set); }
  double bound(const BoxSet& set) const { return objective.bound(set); }

  bool settle(const BoxSet& set, Incumbent& best) const {
    if (sweeps && Sweeper::steps(set) <= kLeafSteps) {
      sweeper.sweep(set, best);
      return true;
    }
    if (!is_single(set)) return false;
    if (BoxSet box = set; objective.narrow(box)) {
      const double score = objective.score_of(largest(box));
      if (score > best.score) best = {largest(box), score};
    }
    return true;
  }
};

}  // namespace

GeneralSearch::GeneralSearch(const Score& score, const Limits& limits, Bound bound, double floor)
    : sweeps_(bound == Bound::strips),
      sweeps_everything_(sweeps_ && Sweeper::steps(all_boxes_of(score)) <= kWholeMapSteps),
      objective(score, limits, bound, !sweeps_everything_, floor) {}

std::optional<Found> GeneralSearch::best(double to_beat, Budget& budget) {
  BoxSet root = all_boxes_of(objective.score);
  if (!objective.narrow(root)) return std::nullopt;
  Sweeper sweeper(objective);
  if (sweeps_everything_ || (sweeps_ && Sweeper::steps(root) <= kWholeMapSteps)) {
    Incumbent best{{}, to_beat};
    sweeper.sweep(root, best);
    return outcome(best, 0, budget);
  }

  Space space{objective, sweeper, sweeps_};
  BranchAndBound search(space, root, total_mass(), to_beat, budget);
  const Axis shorter = objective.extent[kX] < objective.extent[kY] ? kX : kY;
  const double side = objective.extent[shorter];
  // Starting over takes about as many splits again, and more where more terms add their slack.
  const double pairs_of_terms = std::max(1.0, objective.terms.size() / 2.0);
  search.explore(sweeps_ ? std::max(pairs_of_terms * side * side, 20'000.0) : kInfinity);
  if (search.should_go_on()) {
    search.start_over(shorter);
    search.explore(kInfinity);
  }
  return outcome(search.best, search.gap(), budget);
}

}  // namespace ctxdet
