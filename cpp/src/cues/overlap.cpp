#include "ctxdet/overlap.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "simd/loops.h"
#include "utils/require.h"
#include "utils/scratch.h"

namespace ctxdet {
namespace {

// The candidates class by class, so that few pairs of a vector need the loop over one class.
class Sorted {
 public:
  explicit Sorted(const Candidates& given)
      : order(given.boxes.size()),
        room_(round_up(int(order.size()), kPairLanes)),
        floats_(7 * room_),
        ints_(2 * room_) {
    const std::size_t count = order.size();
    require(given.labels.size() == count && given.scores.size() == count &&
                given.logits.size() == count,
            "each candidate needs a box, a label, a score and a logit");
    require(std::ranges::none_of(given.logits, [](double logit) { return std::isnan(logit); }),
            "logits must be numbers");
    std::iota(order.begin(), order.end(), 0);
    std::vector<int> strongest = order, ranks(count);
    // The second stage gives them strongest first, which saves two of the three sorts.
    const bool is_ranked = std::ranges::is_sorted(given.logits, std::greater{});
    if (!is_ranked) {
      std::ranges::stable_sort(strongest, std::greater{}, [&](int i) { return given.logits[i]; });
    }
    for (std::size_t rank = 0; rank < count; ++rank) ranks[strongest[rank]] = int(rank);
    std::ranges::stable_sort(order, {}, [&](int i) { return given.labels[i]; });

    for (std::size_t place = 0; place < count; ++place) {
      const int i = order[place];
      const auto [x0, y0, x1, y1] = given.boxes[i];
      const double area = std::max((x1 - x0) * (y1 - y0), 1e-3);
      const double values[] = {x0, y0, x1, y1, area, given.scores[i], 0.5 * std::log(area)};
      for (int k = 0; k < 7; ++k) floats_[k * room_ + place] = float(values[k]);
      ints_[place] = given.labels[i];
      ints_[room_ + place] = ranks[i];
    }
    const auto column = [&](int k) { return floats_.data() + k * room_; };
    columns = {int(count), column(0), column(1), column(2),    column(3),
               column(4),  column(5), column(6), ints_.data(), ints_.data() + room_};
    stronger_of_class.resize(count);
    if (is_ranked) {
      strongest = order;
    } else {
      std::ranges::stable_sort(strongest, {}, [&](int i) { return given.labels[i]; });
    }
    for (std::size_t place = 1; place < count; ++place) {
      const int i = strongest[place], before = strongest[place - 1];
      stronger_of_class[i] =
          given.labels[i] == given.labels[before] ? stronger_of_class[before] + 1 : 0;
    }
  }

  std::vector<int> order;              // each place's candidate
  std::vector<int> stronger_of_class;  // by candidate
  PairColumns columns;

 private:
  std::size_t room_;
  std::vector<float> floats_;
  std::vector<std::int32_t> ints_;
};

// One class's candidates. Its objects in one image tend to have one size, and to stand at one
// level.
struct Peers {
  int end = 0, count = 0;
  double score = 0, best_logit = -HUGE_VAL, scale = 0, bottom = 0;

  Peers() = default;
  Peers(const Candidates& given, const Sorted& sorted, int first) {
    const PairColumns& all = sorted.columns;
    double weights = 0;
    for (end = first; end < all.count && all.label[end] == all.label[first]; ++end, ++count) {
      const double weight = all.score[end] + 1e-6;
      weights += weight;
      score += all.score[end];
      best_logit = std::max(best_logit, given.logits[sorted.order[end]]);
      scale += weight * all.scale[end];
      bottom += weight * all.y1[end];
    }
    scale /= weights;
    bottom /= weights;
  }
};

// Writes the loop's `kinds` x `class_count` numbers at the end of each candidate's row.
void write_by_class(const Candidates& candidates, std::size_t classes, PairLoops::ByClass loop,
                    int kinds, std::size_t row_length, float* features) {
  require(
      std::ranges::all_of(candidates.labels,
                          [&](int label) { return label >= 0 && std::size_t(label) < classes; }),
      "labels must run from 0 up to the number of classes");
  const Sorted sorted(candidates);
  const PairColumns& all = sorted.columns;
  std::vector<float> most(kinds * classes * kPairLanes);
  for (int place = 0; place < all.count; ++place) {
    const int lane = place % loops().pairs->lanes;
    if (lane == 0) loop(all, place, most.data(), classes * kPairLanes);
    float* numbers = features + row_length * (sorted.order[place] + 1) - kinds * classes;
    for (std::size_t i = 0; i < kinds * classes; ++i) numbers[i] = most[i * kPairLanes + lane];
    for (int kind = 0; kind < kinds; ++kind) numbers[kind * classes + all.label[place]] = 0;
  }
}

}  // namespace

void overlap_features(const Candidates& candidates, double image_width, double image_height,
                      float* features) {
  const Sorted sorted(candidates);
  const PairColumns& all = sorted.columns;
  const PairLoops& loop = *loops().pairs;
  PairSummary pairs;
  Peers peers;
  for (int place = 0; place < all.count; ++place) {
    const int lane = place % loop.lanes, i = sorted.order[place];
    if (lane == 0) loop.summarise(all, place, pairs);
    if (place == peers.end) peers = Peers(candidates, sorted, place);
    const double logit = candidates.logits[i];
    const double lead = candidates.logits[sorted.order[pairs.nearest_rival[lane]]] - logit;
    const double row[] = {
        logit,
        all.score[place],
        pairs.rival_iou[lane],
        pairs.rival_iou_weighted[lane],
        pairs.rival_inside_weighted[lane],
        pairs.rival_around_weighted[lane],
        pairs.rival_inside[lane],
        pairs.rival_around[lane],
        std::min(lead, 2.0) * pairs.rival_iou[lane],
        std::log1p(pairs.rivals_weighted[lane]),
        std::log1p(2 * pairs.followers_weighted[lane]),
        std::log1p(pairs.followers[lane]),
        pairs.follower_iou[lane],
        pairs.follower_around_weighted[lane],
        std::log1p(pairs.class_around_weighted[lane]),
        pairs.stronger_iou_weighted[lane],
        pairs.weaker_iou_weighted[lane],
        pairs.other_inside_weighted[lane],
        std::log(1 + sorted.stronger_of_class[i]),
        std::log(1 + peers.count),
        std::log1p(peers.score),
        peers.best_logit,
        std::log(all.area[place] / (image_width * image_height) + 1e-4),
        std::tanh(all.scale[place] - peers.scale),
        std::abs(all.y1[place] - peers.bottom) / image_height,
        std::log(all.count),
    };
    static_assert(std::size(row) == kOverlapFeatures);
    std::ranges::copy(row, features + std::size_t(i) * kOverlapFeatures);
  }
}

void class_features(const Candidates& candidates, std::size_t class_count, float* features) {
  write_by_class(candidates, class_count, loops().pairs->class_overlaps, 1, 2 * class_count,
                 features);
  std::vector<float> in_image(class_count);
  for (std::size_t i = 0; i < candidates.labels.size(); ++i) {
    float& highest = in_image[candidates.labels[i]];
    highest = std::max(highest, float(candidates.scores[i]));
  }
  for (const int label : candidates.labels) {
    std::ranges::copy(in_image, features);
    features[label] = 0;
    features += 2 * class_count;
  }
}

void relation_features(const Candidates& candidates, std::size_t class_count, float* features) {
  write_by_class(candidates, class_count, loops().pairs->class_relations, 3, 3 * class_count,
                 features);
}

}  // namespace ctxdet
