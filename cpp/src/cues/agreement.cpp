#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "ctxdet/overlap.h"
#include "cues/vote.h"
#include "data/areas.h"
#include "simd/loops.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr double kTouching = 0.3, kSameObject = 0.5, kSameBox = 0.7;  // IoUs
constexpr double kSure = 0.3;                                         // a score
constexpr double kMaxLead = 4;                                        // in standardised log-odds

// Calls visit(i, j, IoU) for each ordered pair of candidates whose IoU is above `kTouching`.
template <class Visit>
void for_each_overlap(const Candidates& candidates, Visit visit) {
  const auto& [boxes, labels, scores, logits] = candidates;
  require(labels.size() == boxes.size() && scores.size() == boxes.size() &&
              logits.size() == boxes.size(),
          "each candidate needs a box, a label, a score and a logit");
  require(std::ranges::all_of(boxes, [](const RealBox& box) { return std::isfinite(box.x0); }),
          "boxes must be finite");
  const int count = int(boxes.size());
  std::vector<std::pair<double, int>> order(count);  // from the left
  for (int i = 0; i < count; ++i) order[i] = {boxes[i].x0, i};
  std::ranges::sort(order);
  const std::size_t room = count + kPairLanes;
  std::vector<double> values(5 * room);
  const auto column = [&](int k) { return values.data() + k * room; };
  for (int a = 0; a < count; ++a) {
    const RealBox& box = boxes[order[a].second];
    const double own[] = {box.x0, box.y0, box.x1, box.y1, area(box)};
    for (int k = 0; k < 5; ++k) column(k)[a] = own[k];
  }
  const BoxColumns sorted{column(0), column(1), column(2), column(3), column(4)};
  std::vector<int> others(count);
  for (int a = 0; a < count; ++a) {
    const int i = order[a].second;
    // A box that starts farther right covers too little of this one.
    const double last_start = boxes[i].x1 - kTouching * (boxes[i].x1 - boxes[i].x0);
    const int end = int(std::lower_bound(sorted.x0 + a, sorted.x0 + count, last_start) - sorted.x0);
    const int found = loops().pairs->overlapping(sorted, a, end, kTouching, others.data());
    for (const int b : std::span(others.data(), found)) {
      const int j = order[b].second;
      const double overlap = iou(boxes[i], boxes[j]);
      visit(i, j, overlap);
      visit(j, i, overlap);
    }
  }
}

struct Support {
  double other_class_iou = 0, other_class_support = 0, other_class_lead = -kMaxLead;
  double other_class_scores = 0, other_class_count = 0;  // on the same box
  double same_box_scores = 0, same_object_count = 0, sure_count = 0;
  Vote same_object;
};

}  // namespace

void agreement_features(const Candidates& candidates, float* features) {
  const auto& [boxes, labels, scores, logits] = candidates;
  std::vector<Support> all(boxes.size());
  for_each_overlap(candidates, [&](int i, int j, double overlap) {
    Support& own = all[i];
    const double score = candidates.scores[j];
    // Sums of products, since branches on these would be guessed wrongly.
    const bool is_own = candidates.labels[i] == candidates.labels[j];
    const double same_box = overlap > kSameBox, other_class = !is_own;
    own.sure_count += score > kSure;
    own.same_box_scores += is_own * same_box * score;
    own.other_class_scores += other_class * same_box * score;
    own.other_class_count += other_class * same_box;
    if (is_own & (overlap > kSameObject)) {
      own.same_object_count += 1;
      own.same_object.add(candidates.boxes[i], candidates.boxes[j], score);
    }
    if (other_class * overlap * score > own.other_class_support) {
      own.other_class_iou = overlap;
      own.other_class_support = overlap * score;
      own.other_class_lead = candidates.logits[j] - candidates.logits[i];
    }
  });

  // The best candidate, and the best of another class than its.
  std::size_t best = 0;
  double runner_up = 0, total = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (scores[i] > scores[best]) best = i;
    total += scores[i];
  }
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (labels[i] != labels[best]) runner_up = std::max(runner_up, scores[i]);
  }

  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const Support& own = all[i];
    double disagreement = 0, growth = 0;
    for (int edge = 0; edge < 4; ++edge) {
      const double offset = own.same_object.offset(boxes[i], scores[i], edge);
      disagreement += std::abs(offset);
      growth += offset;
    }
    const double row[] = {
        logits[i],
        own.other_class_iou,
        std::clamp(own.other_class_lead, -kMaxLead, kMaxLead),
        own.other_class_scores > 0 ? scores[i] / (scores[i] + own.other_class_scores) : 1,
        std::sqrt(own.other_class_scores),
        std::sqrt(own.other_class_count),
        std::sqrt(own.same_box_scores),
        std::sqrt(own.same_object.weight),
        std::sqrt(own.same_object_count),
        std::sqrt(own.sure_count),
        labels[i] == labels[best] ? runner_up : scores[best],
        std::sqrt(total),
        disagreement,
        growth,
    };
    static_assert(std::size(row) == kAgreementFeatures);
    features = std::ranges::copy(row, features).out;
  }
}

void edge_votes(const Candidates& candidates, float* offsets) {
  constexpr double kOwnShare = 0.3;  // where voters count by a high power of their IoU
  std::vector<std::array<Vote, kVoteKinds>> votes(candidates.boxes.size());
  for_each_overlap(candidates, [&](int i, int j, double overlap) {
    const double score = candidates.scores[j], squared = overlap * overlap;
    const double by_closeness = squared * squared * squared * std::sqrt(score);
    const auto add = [&](int kind, double weight) {
      votes[i][kind].add(candidates.boxes[i], candidates.boxes[j], weight);
    };
    if (candidates.labels[i] == candidates.labels[j]) {
      add(overlap > kSameObject ? 0 : 7, score);
      if (overlap > kSameBox) add(1, score);
      add(3, by_closeness);
      if (overlap > kSameObject) add(5, squared);
    } else {
      if (overlap > kSameBox) add(2, score);
      add(4, by_closeness);
      if (overlap > kSameObject) add(6, squared);
    }
  });
  for (std::size_t i = 0; i < votes.size(); ++i) {
    const double score = candidates.scores[i], close = kOwnShare * std::sqrt(score);
    const double own_weights[kVoteKinds] = {score, score, score, close, close, 1, 1, score};
    for (int edge = 0; edge < 4; ++edge) {
      for (int kind = 0; kind < kVoteKinds; ++kind) {
        *offsets++ = float(votes[i][kind].offset(candidates.boxes[i], own_weights[kind], edge));
      }
    }
  }
}

}  // namespace ctxdet
