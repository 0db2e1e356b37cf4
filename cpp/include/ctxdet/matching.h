// Pairs boxes with the true objects that they overlap most.
#pragma once

#include <cstdint>
#include <span>

#include "ctxdet/box.h"

namespace ctxdet {

// Boxes of many images. A negative label is no class.
struct BoxTable {
  std::span<const RealBox> boxes;
  std::span<const std::int64_t> images, labels;
};

// For each box, the first truth with the highest IoU and that IoU, or -1 and 0 if it meets none.
struct Nearest {
  std::int64_t* truths;
  double* ious;
};

struct Matches {
  Nearest of_own_class;  // that is no crowd
  Nearest of_any_class;
  double* shares_in_crowd;  // the most of the box that a crowd of its class covers
};

// Fills `matches`. The truths must be in the order of their images.
void match_boxes(const BoxTable& boxes, const BoxTable& truths, std::span<const bool> is_crowd,
                 const Matches& matches);

}  // namespace ctxdet
