#include "ctxdet/suppression.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "data/areas.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr double kMaxLead = 50;  // in log-odds; keeps a voter's weight finite

RealBox voted(std::span<const RealBox> boxes, std::span<const double> scores, int row,
              double voting_iou) {
  Eigen::Vector4d sum = Eigen::Vector4d::Zero();
  double total = 0;
  for (std::size_t voter = 0; voter < boxes.size(); ++voter) {
    if (int(voter) != row && iou(boxes[voter], boxes[row]) <= voting_iou) continue;
    const auto [x0, y0, x1, y1] = boxes[voter];
    const double weight = std::exp(std::min(scores[voter] - scores[row], kMaxLead));
    sum += weight * Eigen::Vector4d(x0, y0, x1, y1);
    total += weight;
  }
  sum /= total;
  return {sum[0], sum[1], sum[2], sum[3]};
}

}  // namespace

std::vector<Survivor> suppress(std::span<const RealBox> boxes, std::span<const double> scores,
                               const Suppression& settings) {
  require(boxes.size() == scores.size() &&
              std::ranges::all_of(scores, [](double score) { return std::isfinite(score); }),
          "each box needs a finite score");
  std::vector<int> order(boxes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int row) { return scores[row]; });
  std::vector<Survivor> kept;
  for (const int row : order) {
    if (std::ssize(kept) >= settings.max_count) break;
    const RealBox box =
        settings.voting_iou < 1 ? voted(boxes, scores, row, settings.voting_iou) : boxes[row];
    const auto overlaps = [&](const Survivor& better) {
      return iou(box, better.box) > settings.max_iou;
    };
    if (std::ranges::none_of(kept, overlaps)) kept.push_back({row, box});
  }
  return kept;
}

std::vector<Survivor> suppress_by_class(std::span<const Detection> detections,
                                        const std::function<Suppression(int)>& settings) {
  std::map<int, std::vector<int>> rows_by_label;
  for (int row = 0; row < std::ssize(detections); ++row) {
    rows_by_label[detections[row].label].push_back(row);
  }
  std::vector<Survivor> kept;
  for (const auto& [label, rows] : rows_by_label) {
    std::vector<RealBox> boxes;
    std::vector<double> scores;
    for (const int row : rows) {
      boxes.push_back(detections[row].box);
      scores.push_back(detections[row].score);
    }
    for (const auto& [place, box] : suppress(boxes, scores, settings(label))) {
      kept.push_back({rows[place], box});
    }
  }
  std::ranges::sort(kept, {}, &Survivor::row);
  return kept;
}

}  // namespace ctxdet
