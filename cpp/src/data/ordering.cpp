#include "data/ordering.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "utils/require.h"

namespace ctxdet {

Ordering canonical_order(const Proposals& proposals) {
  const std::span<const Detection> found = proposals.detections;
  require(proposals.proposers.empty() || proposals.proposers.size() == found.size(),
          "each candidate needs a proposer");
  for (const auto& [box, score, label] : found) {
    for (const double number : {box.x0, box.y0, box.x1, box.y1, score}) {
      require(std::isfinite(number), "boxes and scores must be finite");
    }
  }
  const auto identity = [&](int row) {
    const auto& [box, score, label] = found[row];
    // Other classes, whose label is negative, come last.
    return std::tuple(-score, box.y1, box.x1, box.y0, box.x0, unsigned(label));
  };
  std::vector<int> order(found.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int a, int b) {
    if (found[a].score != found[b].score) return found[a].score > found[b].score;
    return std::tuple(identity(a), proposals.proposer(a), a) <
           std::tuple(identity(b), proposals.proposer(b), b);
  });
  Ordering ordering{{}, std::vector<int>(found.size())};
  ordering.rows.reserve(found.size());
  for (const int row : order) {
    if (ordering.rows.empty() || identity(row) != identity(ordering.rows.back())) {
      ordering.rows.push_back(row);
    }
    ordering.places[row] = int(ordering.rows.size()) - 1;
  }
  return ordering;
}

}  // namespace ctxdet
