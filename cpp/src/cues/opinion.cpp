// What a dense head makes of each box: its best scores at several overlaps, by class.
#include <algorithm>
#include <array>
#include <cmath>

#include "cues/measures.h"
#include "data/areas.h"
#include "data/ordering.h"
#include "utils/sigmoid.h"

namespace ctxdet {
namespace {

constexpr std::array kOwnIous{0.0, 0.3, 0.5, 0.7, 0.85};
constexpr std::array kOtherIous{0.5, 0.8};
constexpr int kBestFit = kOwnIous.size() + kOtherIous.size(), kTotalFit = kBestFit + 1;
constexpr int kSupports = kTotalFit + 1;
constexpr int kLooseSupports = 2;    // which enter only as logarithms
constexpr double kNoOpinion = 1e-3;  // as a probability

}  // namespace

Rows opinion_rows(const CueInput& input) {
  std::vector<Detection> opinion(input.image.opinion.begin(), input.image.opinion.end());
  for (Detection& other : opinion) other.score = sigmoid(other.score);

  Rows rows(input.size(), 2 * kSupports - kLooseSupports + 3);
  float* out = rows.data();
  for (std::size_t i = 0; i < input.size(); ++i) {
    std::array<double, kSupports> supports{};
    double fits = 0, ious = 0;
    for (const auto& [box, score, label] : opinion) {
      const double overlap = iou(input.candidates.boxes[i], box);
      const auto raise = [&, score = score](std::span<const double> least_ious, double* highest) {
        for (std::size_t k = 0; k < least_ious.size() && overlap >= least_ious[k]; ++k) {
          highest[k] = std::max(highest[k], score);
        }
      };
      if (label != input.candidates.labels[i]) {
        raise(kOtherIous, &supports[kOwnIous.size()]);
        continue;
      }
      raise(kOwnIous, &supports[0]);
      const double fit = score * overlap * overlap;
      supports[kBestFit] = std::max(supports[kBestFit], fit);
      supports[kTotalFit] += fit * overlap * overlap;
      fits += fit;
      ious += fit * overlap;
    }
    for (const double support : supports) *out++ = float(std::log(support + kNoOpinion));
    for (int k = kLooseSupports; k < kSupports; ++k) *out++ = float(supports[k]);
    *out++ = float(ious / (fits + kNoOpinion));
    *out++ = input.proposers[i] == kDenseHead;
    *out++ = float(input.candidates.logits[i]);
  }
  return rows;
}

}  // namespace ctxdet
