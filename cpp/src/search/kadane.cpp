#include "search/kadane.h"

#include <algorithm>
#include <span>
#include <vector>

#include "search/box_set.h"
#include "simd/loops.h"
#include "utils/scratch.h"

namespace ctxdet {
namespace {

constexpr int kStepsPerLook = 1 << 20;

class PairSweep {
 public:
  PairSweep(const Tiles& tiles, const Box& frame, Budget& budget, Incumbent& best)
      : budget_(budget),
        best_(best),
        x0_(kTile * frame.x0),
        y0_(kTile * frame.y0),
        // The work grows with the square of the lines' length, so they run the shorter way.
        turned_(frame.y1 - frame.y0 < frame.x1 - frame.x0),
        length_(std::min(tiles.columns, kTile * frame.x1) - x0_),
        count_(std::min(tiles.rows, kTile * frame.y1) - y0_),
        groups_(((turned_ ? count_ : length_) + kGroup - 1) / kGroup),
        room_(round_up(groups_, kTablePad)),
        // An odd number of cache lines spreads a column over all the cache's sets.
        stride_(((kGroup + 2) * room_ + 2 * kTablePad) | kTablePad),
        memory_(stride_ * (round_up(turned_ ? length_ : count_, kTile) + 1)),
        bounds_(std::size_t(groups_ + kGroup) * bounds_stride()) {
    if (turned_) std::swap(length_, count_);
    double* line = memory_.data();
    lines_ = {line + kTablePad - 1,
              line + 2 * kTablePad + kGroup * room_,
              line + 2 * kTablePad + (kGroup + 1) * room_,
              stride_,
              count_,
              kGroup * room_};
    loops_.lay_out(tiles, frame, turned_, lines_);
  }

  bool run() {
    const bool finished = bound_groups() && run_pairs();
    if (pair_.count() > 1) {
      const Interval stretch = best_stretch();
      const Interval x = turned_ ? stretch : pair_, y = turned_ ? pair_ : stretch;
      best_.box = {x0_ + x.low, y0_ + y.low, x0_ + x.high, y0_ + y.high};
    }
    return finished;
  }

 private:
  std::ptrdiff_t bounds_stride() const { return room_ + kTablePad; }
  double& bound(int first, int last) const { return bounds_[first * bounds_stride() + last]; }

  bool bound_groups() {
    for (int first = 0; first < groups_; first += kGroup) {
      for (int last = first / lanes_ * lanes_; last < groups_; last += lanes_) {
        loops_.kadane(lines_.low_starts + first, lines_.high_ends + last, stride_, count_,
                      &bound(first, last), bounds_stride());
        if (must_stop()) return false;
      }
    }
    // Within one group that counts losses as gains. Its gains and a neighbour's bound it better.
    for (int group = 0; group < groups_ && groups_ > 1; ++group) {
      const int first = std::min(group, groups_ - 2);
      bound(group, group) = std::min(bound(group, group), bound(first, first + 1));
    }
    return true;
  }

  bool run_pairs() {
    // The likeliest starts go first, for a good box to prune with.
    std::vector<std::pair<double, int>> order(groups_);
    for (int first = 0; first < groups_; ++first) {
      order[first] = {std::ranges::max(std::span(&bound(first, first), groups_ - first)), first};
    }
    std::ranges::sort(order, std::greater{});
    for (const auto& [most, first] : order) {
      if (most <= best_.score) break;
      for (int end = kGroup * first + 1; end <= length_;) {
        const int last = (end - 1) / kGroup;
        if (bound(first, last) > best_.score) {
          run_block(kGroup * first, end);
          if (must_stop()) return false;
          end += lanes_;
        } else {
          end = kGroup * (last + 1) + 1;
        }
      }
    }
    return true;
  }

  // Runs a group of starts against a vector of ends.
  void run_block(int start, int end) {
    double sums[kGroup][kTablePad];
    if (loops_.kadane(lines_.sums + start, lines_.sums + end, stride_, count_, sums[0],
                      kTablePad) <= best_.score) {
      return;
    }
    for (int k = 0; k < kGroup; ++k) {
      for (int lane = std::max(0, start + k + 1 - end); lane < std::min(lanes_, length_ + 1 - end);
           ++lane) {
        if (sums[k][lane] > best_.score) {
          best_.score = sums[k][lane];
          pair_ = {start + k, end + lane};
        }
      }
    }
  }

  // The best stretch of lines between the best pair of positions.
  Interval best_stretch() const {
    Interval stretch{0, 1};
    double sum = 0, most = -std::numeric_limits<double>::infinity();
    for (int i = 0, start = 0; i < count_; ++i) {
      if (sum <= 0) {
        sum = 0;
        start = i;
      }
      const double* line = lines_.sums + i * stride_;
      sum += line[pair_.high] - line[pair_.low];
      if (sum > most) {
        most = sum;
        stretch = {start, i + 1};
      }
    }
    return stretch;
  }

  bool must_stop() {
    if ((steps_ += count_ * kGroup) < kStepsPerLook) return false;
    steps_ = 0;
    budget_.look_at_clock();
    return budget_.spent() && (pair_.count() > 1 || best_.box.x1 > 0);
  }

  const TileLoops& loops_ = *loops().tiles;
  const int lanes_ = loops().search->lanes;
  Budget& budget_;
  Incumbent& best_;
  const int x0_, y0_;
  const bool turned_;
  int length_, count_;  // of the lines
  const int groups_, room_;
  const std::ptrdiff_t stride_;
  const Scratch<double> memory_, bounds_;
  Lines lines_;
  Interval pair_{0, 0};
  int steps_ = 0;
};

}  // namespace

double kadane_steps(const Box& frame) {
  const auto [shorter, longer] = std::minmax({frame.x1 - frame.x0, frame.y1 - frame.y0});
  return 0.5 * shorter * shorter * longer * kTile * kTile * kTile / loops().search->lanes;
}

bool kadane_sweep(const Tiles& tiles, const Box& frame, Budget& budget, Incumbent& best) {
  return PairSweep(tiles, frame, budget, best).run();
}

}  // namespace ctxdet
