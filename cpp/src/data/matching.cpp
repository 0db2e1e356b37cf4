#include "ctxdet/matching.h"

#include <algorithm>

#include "data/areas.h"
#include "utils/require.h"

namespace ctxdet {

void match_boxes(const BoxTable& boxes, const BoxTable& truths, std::span<const bool> is_crowd,
                 const Matches& matches) {
  for (const BoxTable& table : {boxes, truths}) {
    require(table.images.size() == table.boxes.size() && table.labels.size() == table.boxes.size(),
            "each box needs an image and a label");
  }
  require(std::ranges::is_sorted(truths.images), "the truths must be in the order of their images");
  require(is_crowd.size() == truths.boxes.size(), "each truth must be a crowd or not");
  const std::size_t count = boxes.boxes.size();
  for (const Nearest& nearest : {matches.of_own_class, matches.of_any_class}) {
    std::fill_n(nearest.truths, count, -1);
    std::fill_n(nearest.ious, count, 0.0);
  }
  std::fill_n(matches.shares_in_crowd, count, 0.0);

  for (std::size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && boxes.images[end] == boxes.images[first]) ++end;
    for (const std::int64_t& image : std::ranges::equal_range(truths.images, boxes.images[first])) {
      const std::int64_t row = &image - truths.images.data(), label = truths.labels[row];
      const RealBox truth = truths.boxes[row];
      const auto offer = [&](const Nearest& nearest, std::size_t i, double overlap) {
        if (overlap <= nearest.ious[i]) return;
        nearest.truths[i] = row;
        nearest.ious[i] = overlap;
      };
      for (std::size_t i = first; i < end; ++i) {
        const double overlap = iou(boxes.boxes[i], truth);
        offer(matches.of_any_class, i, overlap);
        if (overlap == 0 || label < 0 || boxes.labels[i] != label) continue;
        if (is_crowd[row]) {
          const double share = shared_area(boxes.boxes[i], truth) / area(boxes.boxes[i]);
          matches.shares_in_crowd[i] = std::max(matches.shares_in_crowd[i], share);
        } else {
          offer(matches.of_own_class, i, overlap);
        }
      }
    }
  }
}

}  // namespace ctxdet
