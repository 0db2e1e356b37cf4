// Pairs boxes with the true objects that they overlap most.
#pragma once

#include <cstdint>
#include <span>

#include "ctxdet/box.h"

namespace ctxdet {

// Boxes with a key each. Only boxes of equal keys, such as of one image and class, are compared.
struct KeyedBoxes {
  std::span<const RealBox> boxes;
  std::span<const std::int64_t> keys;
};

// Writes, for each box, the first truth with the highest IoU and that IoU, or -1 and 0 if it meets
// none. With `within`, the overlap is instead the share of the box that the truth covers.
void nearest_truths(KeyedBoxes boxes, KeyedBoxes truths, bool within, std::int64_t* nearest,
                    double* overlaps);

}  // namespace ctxdet
