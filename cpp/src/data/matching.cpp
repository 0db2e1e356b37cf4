#include "ctxdet/matching.h"

#include <algorithm>

#include "data/areas.h"
#include "utils/require.h"

namespace ctxdet {

void nearest_truths(const BoxTable& boxes, const BoxTable& truths, bool within,
                    std::int64_t* nearest, double* overlaps) {
  for (const BoxTable& table : {boxes, truths}) {
    require(table.images.size() == table.boxes.size() && table.labels.size() == table.boxes.size(),
            "each box needs an image and a label");
  }
  require(std::ranges::is_sorted(truths.images), "the truths must be in the order of their images");
  std::fill_n(nearest, boxes.boxes.size(), -1);
  std::fill_n(overlaps, boxes.boxes.size(), 0.0);
  for (std::size_t first = 0, end = 0; first < boxes.boxes.size(); first = end) {
    while (end < boxes.boxes.size() && boxes.images[end] == boxes.images[first]) ++end;
    for (const std::int64_t& image : std::ranges::equal_range(truths.images, boxes.images[first])) {
      const std::int64_t row = &image - truths.images.data(), label = truths.labels[row];
      const RealBox truth = truths.boxes[row];
      for (std::size_t i = first; i < end; ++i) {
        if (boxes.labels[i] != label) continue;
        const double shared = shared_area(boxes.boxes[i], truth);
        // Without area this is NaN, which is above nothing.
        const double overlap =
            shared / (area(boxes.boxes[i]) + (within ? 0 : area(truth) - shared));
        nearest[i] += (overlap > overlaps[i]) * (row - nearest[i]);
        overlaps[i] = std::max(overlaps[i], overlap);
      }
    }
  }
}

}  // namespace ctxdet
