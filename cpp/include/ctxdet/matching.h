// Pairs boxes with the true objects that they overlap most.
#pragma once

#include <cstdint>
#include <span>

#include "ctxdet/box.h"

namespace ctxdet {

// Boxes of many images. Only those of one image and one label are compared.
struct BoxTable {
  std::span<const RealBox> boxes;
  std::span<const std::int64_t> images, labels;
};

// Writes, for each box, the first truth with the highest IoU and that IoU, or -1 and 0 if it meets
// none. With `within`, the overlap is instead the share of the box that the truth covers. The
// truths must be in the order of their images.
void nearest_truths(const BoxTable& boxes, const BoxTable& truths, bool within,
                    std::int64_t* nearest, double* overlaps);

}  // namespace ctxdet
