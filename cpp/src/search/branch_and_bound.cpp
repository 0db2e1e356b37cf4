#include "search/branch_and_bound.h"

#include <limits>
#include <queue>

#include "search/kadane.h"
#include "search/sweeper.h"

namespace ctxdet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Costs are in vector steps.
constexpr double kSplitSteps = 600;
constexpr double kLeafSteps = 400;
constexpr double kWholeMapSteps = 200'000;

// Past this many waiting sets (40 bytes each), new ones are finished depth first.
constexpr std::size_t kMaxQueue = std::size_t{1} << 21;

// Bounds and scores add the same numbers in different orders. Without this allowance, a share of
// the maps' mass, rounding would keep every set of tied boxes alive.
constexpr double kRounding = 4 * std::numeric_limits<double>::epsilon();

struct Node {
  double bound;
  BoxSet set;

  bool operator<(const Node& other) const { return bound < other.bound; }
};

class Search {
 public:
  Search(Objective& objective, Bound bound, double to_beat, Budget& budget)
      : objective_(objective),
        budget_(budget),
        sweeper_(objective),
        sweeps_(bound == Bound::strips),
        allowance_(kRounding * objective.total_mass()),
        root_(all_boxes(objective.extent[kX], objective.extent[kY])),
        best_{{}, to_beat} {}

  std::optional<Found> run() {
    if (!objective_.narrow(root_)) return std::nullopt;
    if (sweeps_ && objective_.plain() && kadane_steps(objective_.extent) <= kWholeMapSteps) {
      Budget unlimited(kUnlimited);
      kadane_sweep(objective_, unlimited, best_);
    } else if (sweeps_ && Sweeper::steps(root_) <= kWholeMapSteps) {
      sweeper_.sweep(root_, best_);
    } else {
      stack_.push_back({objective_.bound(root_), root_});
      explore(sweeps_ ? patience() : kInfinity);
      if (!(budget_.spent() && found()) && promising(ceiling())) start_over();
    }
    if (!found()) return std::nullopt;
    const double gap = promising(ceiling()) ? ceiling() - best_.score : 0;
    return Found{best_.box, best_.score, gap, budget_.splits()};
  }

 private:
  static inline const Effort kUnlimited{};

  bool found() const { return best_.box.x1 > 0; }
  bool promising(double bound) const { return bound > best_.score + allowance_; }

  // No box that is still waiting scores higher.
  double ceiling() const {
    double most = queue_.empty() ? -kInfinity : queue_.top().bound;
    for (const Node& node : stack_) most = std::max(most, node.bound);
    return std::min(most, earlier_ceiling_);
  }

  // The splits to try before `start_over`, which takes about as long again.
  double patience() const {
    if (objective_.plain()) return 0.5 * kadane_steps(objective_.extent) / kSplitSteps;
    const double shorter = std::min(objective_.extent[kX], objective_.extent[kY]);
    return std::max(shorter * shorter, 20'000.0);
  }

  void explore(double most_splits) {
    const double last_split = budget_.splits() + most_splits;
    while (budget_.splits() < last_split && !(budget_.spent() && found())) {
      Node node;
      if (!stack_.empty()) {
        node = stack_.back();
        stack_.pop_back();
      } else if (!queue_.empty() && promising(queue_.top().bound)) {
        node = queue_.top();
        queue_.pop();
        diving_ = false;
      } else {
        break;
      }
      if (promising(node.bound)) expand(node);
    }
  }

  // On noise and repeating patterns the corners' slack outweighs the differences between boxes.
  // A set has no corners once one axis is fixed, so go through that axis's pairs instead.
  void start_over() {
    earlier_ceiling_ = ceiling();
    queue_ = {};
    stack_.assign(1, {earlier_ceiling_, root_});
    if (objective_.plain() && found()) {
      if (kadane_sweep(objective_, budget_, best_)) stack_.clear();
      return;
    }
    first_axis_ = objective_.extent[kX] < objective_.extent[kY] ? kX : kY;
    explore(kInfinity);
  }

  void expand(const Node& node) {
    budget_.count_split();
    if (sweeps_ && Sweeper::steps(node.set) <= kLeafSteps) return sweeper_.sweep(node.set, best_);
    Node better = node, worse = node;
    Interval &first = edge_to_split(better.set), &second = edge_to_split(worse.set);
    if (first.count() == 1) return offer(largest(node.set));
    first.high = first.middle();
    second.low = first.high + 1;
    for (Node* half : {&better, &worse}) {
      half->bound = objective_.narrow(half->set) ? std::min(node.bound, objective_.bound(half->set))
                                                 : -kInfinity;
    }
    if (better < worse) std::swap(better, worse);

    const bool depth_first = first_axis_ || queue_.size() >= kMaxQueue;
    if (promising(worse.bound)) depth_first ? stack_.push_back(worse) : queue_.push(worse);
    if (!promising(better.bound)) return;
    // Following a tie takes the smaller set first, and saves a trip through the queue.
    const bool next = depth_first || diving_ || queue_.empty() || !(better < queue_.top());
    next ? stack_.push_back(better) : queue_.push(better);
  }

  Interval& edge_to_split(BoxSet& set) const {
    const auto wider = [](Interval& a, Interval& b) -> Interval& {
      return a.count() >= b.count() ? a : b;
    };
    if (first_axis_) {
      Interval& edge = wider(set[*first_axis_].start, set[*first_axis_].end);
      if (edge.count() > 1) return edge;
    }
    return wider(wider(set[kX].start, set[kX].end), wider(set[kY].start, set[kY].end));
  }

  void offer(const Box& box) {
    BoxSet set = only(box);
    if (!objective_.narrow(set)) return;
    const double score = objective_.score_of(box);
    if (score > best_.score) best_ = {box, score};
  }

  Objective& objective_;
  Budget& budget_;
  Sweeper sweeper_;
  const bool sweeps_;
  const double allowance_;
  BoxSet root_;
  Incumbent best_;
  std::priority_queue<Node> queue_;
  std::vector<Node> stack_;
  bool diving_ = true;  // first go straight down, for a good box to prune with
  std::optional<Axis> first_axis_;
  double earlier_ceiling_ = kInfinity;
};

}  // namespace

bool sweeps_everything(const Score& score, const Limits& limits, Bound bound, int count) {
  const auto extent = extent_of(score.inside);
  const double steps = count == 1 && is_plain(score, limits)
                           ? kadane_steps(extent)
                           : Sweeper::steps(all_boxes(extent[kX], extent[kY]));
  return bound == Bound::strips && steps <= kWholeMapSteps;
}

std::optional<Found> branch_and_bound(Objective& objective, Bound bound, double to_beat,
                                      Budget& budget) {
  return Search(objective, bound, to_beat, budget).run();
}

}  // namespace ctxdet
