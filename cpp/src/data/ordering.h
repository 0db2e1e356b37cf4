// One order for an image's candidates, so that the order in which they came cannot matter.
#pragma once

#include <span>
#include <vector>

#include "ctxdet/detection.h"

namespace ctxdet {

inline constexpr int kDenseHead = -1;  // among the proposers

struct Proposals {
  std::span<const Detection> detections;
  std::span<const int> proposers = {};  // a number for each one's detector; empty if all are 0

  int proposer(int row) const { return proposers.empty() ? 0 : proposers[row]; }
};

struct Ordering {
  std::vector<int> rows;    // of the distinct candidates, from the highest score down
  std::vector<int> places;  // of each given row among those
};

// Ties go by box, by label and by proposer. Nothing tells the copies of a repeated row apart, so
// they are one candidate. Boxes and scores must be finite.
Ordering canonical_order(const Proposals& proposals);

}  // namespace ctxdet
