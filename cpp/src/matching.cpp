#include "ctxdet/matching.h"

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "areas.h"
#include "require.h"

namespace ctxdet {

void nearest_truths(KeyedBoxes boxes, KeyedBoxes truths, bool within, std::int64_t* nearest,
                    double* overlaps) {
  require(boxes.boxes.size() == boxes.keys.size() && truths.boxes.size() == truths.keys.size(),
          "each box needs a key");
  // Each key's truths form a chain, in their order.
  std::unordered_map<std::int64_t, std::int64_t> firsts(truths.keys.size());
  std::vector<std::int64_t> next(truths.keys.size());
  for (std::int64_t t = std::ssize(next) - 1; t >= 0; --t) {
    next[t] = std::exchange(firsts.try_emplace(truths.keys[t], -1).first->second, t);
  }

  std::int64_t first = -1;
  for (std::size_t i = 0; i < boxes.keys.size(); ++i) {
    if (i == 0 || boxes.keys[i] != boxes.keys[i - 1]) {
      const auto found = firsts.find(boxes.keys[i]);
      first = found == firsts.end() ? -1 : found->second;
    }
    const RealBox& box = boxes.boxes[i];
    nearest[i] = -1;
    overlaps[i] = 0;
    for (std::int64_t t = first; t >= 0; t = next[t]) {
      const double shared = shared_area(box, truths.boxes[t]);
      const double whole = area(box) + (within ? 0 : area(truths.boxes[t]) - shared);
      if (whole > 0 && shared / whole > overlaps[i]) {
        nearest[i] = t;
        overlaps[i] = shared / whole;
      }
    }
  }
}

}  // namespace ctxdet
