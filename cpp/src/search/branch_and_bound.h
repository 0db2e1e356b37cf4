// The one search loop: best first, after a dive for a good box to prune with.
//
// A Space has `narrow(set)` and `bound(set)` as Objective does, and `settle(set, best)`, which
// offers all of a set's boxes and returns true if the set is small, as a single box always is.
#pragma once

#include <limits>
#include <optional>
#include <queue>
#include <vector>

#include "search/box_set.h"
#include "search/budget.h"
#include "simd/search.h"

namespace ctxdet {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <class Space>
class BranchAndBound {
 public:
  // `root` is narrowed, and `mass` is the sum of the maps' absolute values.
  BranchAndBound(Space& space, const BoxSet& root, double mass, double to_beat, Budget& budget)
      : best{{}, to_beat},
        space_(space),
        budget_(budget),
        allowance_(kRounding * mass),
        root_(root),
        queue_({}, roomy()),
        stack_(roomy()) {
    stack_.push_back({space.bound(root), root});
  }

  void explore(double most_splits) {
    const double last_split = budget_.splits() + most_splits;
    while (budget_.splits() < last_split && !must_stop()) {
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

  bool should_go_on() const { return !must_stop() && promising(ceiling()); }

  // On noise and repeating patterns the corners' slack outweighs the differences between boxes.
  // A set has no corners once one axis is fixed, so go through that axis's pairs instead.
  void start_over(Axis first_axis) {
    earlier_ceiling_ = ceiling();
    queue_ = {};
    stack_.assign(1, {earlier_ceiling_, root_});
    first_axis_ = first_axis;
  }

  // How far a box that is still waiting can lie above `best`.
  double gap() const { return promising(ceiling()) ? ceiling() - best.score : 0; }

  Incumbent best;

 private:
  // Past this many waiting sets (40 bytes each), new ones are finished depth first.
  static constexpr std::size_t kMaxQueue = std::size_t{1} << 21;

  // Bounds and scores add the same numbers in different orders. Without this allowance, a share of
  // the maps' mass, rounding would keep every set of tied boxes alive.
  static constexpr double kRounding = 4 * std::numeric_limits<double>::epsilon();

  struct Node {
    double bound;
    BoxSet set;

    bool operator<(const Node& other) const { return bound < other.bound; }
  };

  static std::vector<Node> roomy() {
    std::vector<Node> nodes;
    nodes.reserve(24);
    return nodes;
  }

  bool must_stop() const { return budget_.spent() && best.box.x1 > 0; }
  bool promising(double bound) const { return bound > best.score + allowance_; }

  double ceiling() const {
    double most = queue_.empty() ? -kInfinity : queue_.top().bound;
    for (const Node& node : stack_) most = std::max(most, node.bound);
    return std::min(most, earlier_ceiling_);
  }

  void expand(const Node& node) {
    budget_.count_split();
    if (space_.settle(node.set, best)) return;
    Node better = node, worse = node;
    Interval &first = edge_to_split(better.set), &second = edge_to_split(worse.set);
    first.high = first.middle();
    second.low = first.high + 1;
    for (Node* half : {&better, &worse}) {
      half->bound =
          space_.narrow(half->set) ? std::min(node.bound, space_.bound(half->set)) : -kInfinity;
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

  Space& space_;
  Budget& budget_;
  const double allowance_;
  const BoxSet root_;
  std::priority_queue<Node> queue_;
  std::vector<Node> stack_;
  bool diving_ = true;
  std::optional<Axis> first_axis_;
  double earlier_ceiling_ = kInfinity;
};

// What a search found, if any box scores above the score to beat.
inline std::optional<Found> outcome(const Incumbent& best, double gap, const Budget& budget) {
  if (best.box.x1 == 0) return std::nullopt;
  return Found{best.box, best.score, gap, budget.splits()};
}

}  // namespace ctxdet
