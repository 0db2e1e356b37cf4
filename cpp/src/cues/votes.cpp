// A row is each edge's columns in turn, which begin with its votes, and then the box's own.
#include <algorithm>
#include <array>

#include "ctxdet/geometry.h"
#include "cues/measures.h"
#include "cues/vote.h"
#include "data/areas.h"
#include "utils/sigmoid.h"

namespace ctxdet {
namespace {

constexpr int kBoxColumns = 7;  // its logit, and the start of its geometry
constexpr int kLogit = 0, kArea = 4;
constexpr int kModulatedKinds = 4;  // the votes whose weight may vary with those two
constexpr int kBorderColumns = 4, kOpinionKinds = 3;
constexpr double kMaxDeviations = 3;
// Distances from the border, in box sides.
constexpr double kMaxOverhang = 0.5, kNearBorder = 0.05, kAtBorder = 0.005;

// Weighted means of a dense head's boxes: of the box's class, of those by closeness, and of any.
std::array<Vote, kOpinionKinds> opinion_votes(const RealBox& box, int label,
                                              std::span<const Detection> opinion) {
  std::array<Vote, kOpinionKinds> votes;
  for (const Detection& other : opinion) {
    const double overlap = iou(box, other.box), squared = overlap * overlap;
    if (overlap <= 0.5) continue;
    const double score = sigmoid(other.score);
    if (other.label == label) {
      votes[0].add(box, other.box, score);
      votes[1].add(box, other.box, score * squared * squared);
    }
    if (overlap > 0.75) votes[2].add(box, other.box, score);
  }
  return votes;
}

struct Votes {
  Grid<const float> mean, deviation;
  bool has_opinion;

  Rows operator()(const CueInput& input) const {
    constexpr double kOwnWeights[kOpinionKinds] = {0.1, 1, 0.5};
    const auto [width, height] = input.image.size;
    Rows geometry(input.size(), kGeometryFeatures), votes(input.size(), 4 * kVoteKinds);
    geometry_features(input.candidates.boxes, width, height, geometry.data());
    edge_votes(input.candidates, votes.data());

    const int edge_columns =
        kVoteKinds + 2 * kModulatedKinds + kBorderColumns + has_opinion * 3 * kOpinionKinds;
    Rows rows(input.size(), 4 * edge_columns + kBoxColumns);
    float* out = rows.data();
    for (int i = 0; i < rows.count; ++i) {
      std::array<double, kBoxColumns> own{input.candidates.logits[i]};
      std::copy_n(geometry.view().row(i), kBoxColumns - 1, own.begin() + 1);
      for (int k = 0; k < kBoxColumns; ++k) {
        own[k] = std::clamp((own[k] - mean.data[k]) / deviation.data[k], -kMaxDeviations,
                            kMaxDeviations);
      }
      const RealBox& box = input.candidates.boxes[i];
      const double gaps[] = {box.x0, box.y0, width - box.x1, height - box.y1};
      const auto others = opinion_votes(box, input.candidates.labels[i], input.image.opinion);
      for (int edge = 0; edge < 4; ++edge) {
        const float* offsets = votes.view().row(i) + edge * kVoteKinds;
        out = std::copy_n(offsets, kVoteKinds, out);
        for (const double factor : {own[kLogit], own[kArea]}) {
          for (int kind = 0; kind < kModulatedKinds; ++kind) *out++ = float(offsets[kind] * factor);
        }
        const double pixel = 1 / side_across(box, edge), gap = gaps[edge] * pixel;
        *out++ = float(pixel);
        *out++ = float(std::clamp(gap, -kMaxOverhang, 0.0));
        *out++ = float(gap > 0 && gap < kNearBorder ? gap : 0);
        *out++ = gap < kAtBorder;
        if (!has_opinion) continue;
        for (const double factor : {1.0, own[kLogit], own[kArea]}) {
          for (int kind = 0; kind < kOpinionKinds; ++kind) {
            *out++ = float(factor * others[kind].offset(box, kOwnWeights[kind], edge));
          }
        }
      }
      for (const double value : own) *out++ = float(value);
    }
    return rows;
  }
};

}  // namespace

Measure votes_measure(const Record& cue) {
  return {Measure::kBoxes,
          Votes{cue.array("mean", kBoxColumns, 1), cue.array("deviation", kBoxColumns, 1),
                cue.value<bool>("has_opinion")}};
}

}  // namespace ctxdet
