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

// The candidates class by class, so that few pairs of a vector need the loop over one class. In
// each the strongest comes first.
class Sorted {
 public:
  explicit Sorted(const Candidates& given)
      : order(given.boxes.size()),
        room_(round_up(int(order.size()), kPairLanes)),
        floats_(kFloatColumns * room_),
        ints_(2 * room_) {
    const std::size_t count = order.size();
    require(given.labels.size() == count && given.scores.size() == count &&
                given.logits.size() == count,
            "each candidate needs a box, a label, a score and a logit");
    require(std::ranges::none_of(given.logits, [](double logit) { return std::isnan(logit); }),
            "logits must be numbers");
    std::iota(order.begin(), order.end(), 0);
    // The second stage gives them strongest first.
    if (!std::ranges::is_sorted(given.logits, std::greater{})) {
      std::ranges::stable_sort(order, std::greater{}, [&](int i) { return given.logits[i]; });
    }
    std::vector<std::int64_t> keys(count);  // a label above a rank
    for (std::size_t rank = 0; rank < count; ++rank) {
      keys[rank] = given.labels[order[rank]] * kRanks + std::int64_t(rank);
    }
    std::ranges::sort(keys);

    const std::vector<int> strongest = order;
    for (std::size_t place = 0; place < count; ++place) {
      const int rank = int(keys[place] & (kRanks - 1)), i = order[place] = strongest[rank];
      const auto [x0, y0, x1, y1] = given.boxes[i];
      const float area = float(std::max((x1 - x0) * (y1 - y0), 1e-3));
      const float score = float(given.scores[i]);
      const double values[kFloatColumns] = {
          x0, y0, x1, y1, area, score, 1 / area, 0.5f * std::log(area), std::log(score)};
      for (int k = 0; k < kFloatColumns; ++k) floats_[k * room_ + place] = float(values[k]);
      ints_[place] = given.labels[i];
      ints_[room_ + place] = rank;
    }
    const auto column = [&](int k) { return floats_.data() + k * room_; };
    columns = {int(count), column(0), column(1), column(2), column(3),    column(4),
               column(5),  column(6), column(7), column(8), ints_.data(), ints_.data() + room_};
  }

  std::vector<int> order;  // each place's candidate
  PairColumns columns;

 private:
  static constexpr int kFloatColumns = 9;
  static constexpr std::int64_t kRanks = std::int64_t(1) << 32;

  std::size_t room_;
  std::vector<float> floats_;
  std::vector<std::int32_t> ints_;
};

// `std::log1p` and `std::tanh` take three times as long, for digits that no model reads.
float log_of_one_plus(double value) { return std::log(float(1 + value)); }
float squashed(double value) { return 1 - 2 / (1 + std::exp(float(2 * value))); }

// One class's candidates. Its objects in one image tend to have one size, and to stand at one
// level.
struct Peers {
  int first = 0, end = 0;
  double log_count = 0, log_score = 0, scale = 0, bottom = 0;

  Peers() = default;
  Peers(const PairColumns& all, int start) : first(start) {
    double weights = 0, score = 0;
    for (end = first; end < all.count && all.label[end] == all.label[first]; ++end) {
      const double weight = all.score[end] + 1e-6;
      weights += weight;
      score += all.score[end];
      scale += weight * all.scale[end];
      bottom += weight * all.y1[end];
    }
    log_count = log_of_one_plus(end - first);
    log_score = log_of_one_plus(score);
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
  std::vector<int> present;
  std::unique_copy(all.label, all.label + all.count, std::back_inserter(present));
  std::fill_n(features, all.count * row_length, 0);
  for (int first = 0, lanes = loops().pairs->lanes; first < all.count; first += lanes) {
    loop(all, first, most.data(), classes * kPairLanes);
    for (int place = first; place < std::min(first + lanes, all.count); ++place) {
      float* numbers = features + row_length * (sorted.order[place] + 1) - kinds * classes;
      for (std::size_t start = 0; start < kinds * classes; start += classes) {
        for (const int label : present) {
          numbers[start + label] = most[(start + label) * kPairLanes + place - first];
        }
        numbers[start + all.label[place]] = 0;
      }
    }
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
  const double log_count = std::log(all.count);
  for (int place = 0; place < all.count; ++place) {
    const int lane = place & (loop.lanes - 1), i = sorted.order[place];
    if (lane == 0) loop.summarise(all, place, pairs);
    if (place == peers.end) peers = Peers(all, place);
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
        log_of_one_plus(pairs.rivals_weighted[lane]),
        log_of_one_plus(2 * pairs.followers_weighted[lane]),
        log_of_one_plus(pairs.followers[lane]),
        pairs.follower_iou[lane],
        pairs.follower_around_weighted[lane],
        log_of_one_plus(pairs.class_around_weighted[lane]),
        pairs.stronger_iou_weighted[lane],
        pairs.weaker_iou_weighted[lane],
        pairs.other_inside_weighted[lane],
        log_of_one_plus(place - peers.first),
        peers.log_count,
        peers.log_score,
        candidates.logits[sorted.order[peers.first]],
        std::log(float(all.area[place] / (image_width * image_height) + 1e-4)),
        squashed(all.scale[place] - peers.scale),
        std::abs(all.y1[place] - peers.bottom) / image_height,
        log_count,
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
