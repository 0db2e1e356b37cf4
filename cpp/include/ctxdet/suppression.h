// Greedy non-maximum suppression.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "ctxdet/box.h"

namespace ctxdet {

struct Suppression {
  double max_iou;
  int max_count = std::numeric_limits<int>::max();
  // Box voting: each box first becomes the mean of those that overlap it by more than this,
  // weighed by exp(score). At 1, no box moves.
  double voting_iou = 1;
};

struct Survivor {
  int row;
  RealBox box;
};

// Best first. Of two equal scores, the earlier is the better.
std::vector<Survivor> suppress(std::span<const RealBox> boxes, std::span<const double> scores,
                               const Suppression& settings);

}  // namespace ctxdet
