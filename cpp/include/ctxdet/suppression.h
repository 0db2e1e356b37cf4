// Greedy non-maximum suppression.
#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "ctxdet/detection.h"

namespace ctxdet {

struct Suppression {
  double max_iou;
  int max_count = std::numeric_limits<int>::max();
  // Box voting: each box first becomes the mean of those that overlap it by more than this,
  // weighed by exp(score). At 1, no box moves.
  double voting_iou = 1;
};

inline constexpr double kOpinionVotingIou = 0.7;  // for the boxes of a dense head

struct Survivor {
  int row;
  RealBox box;
};

// Best first. Of two equal scores, the earlier is the better.
std::vector<Survivor> suppress(std::span<const RealBox> boxes, std::span<const double> scores,
                               const Suppression& settings);

// Each class by itself, with the settings for its label. The survivors are in their rows' order.
std::vector<Survivor> suppress_by_class(std::span<const Detection> detections,
                                        const std::function<Suppression(int)>& settings);

}  // namespace ctxdet
