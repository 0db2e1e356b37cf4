#include "simd/forest.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

constexpr int kVectors = kFloats == 4 ? 2 : kForestRows / kFloats;  // they share each node's loads

struct Leaves {
  Floats of[kVectors];
};

template <int Node>
inline Leaves leaves(const ForestJob& tree, const float* rows) {
  Leaves chosen;
  if constexpr (Node >= kTreeSplits) {
    for (Floats& own : chosen.of) own = splat(tree.values[Node]);
  } else {
    const Leaves low = leaves<2 * Node + 1>(tree, rows), high = leaves<2 * Node + 2>(tree, rows);
    const float* tested = rows + tree.offsets[Node];
    for (int v = 0; v < kVectors; ++v) {
      chosen.of[v] = tree.thresholds[Node] < load(tested + v * kFloats) ? high.of[v] : low.of[v];
    }
  }
  return chosen;
}

[[gnu::flatten]] void sums(const ForestJob& job, const float* rows, float* results) {
  for (int first = 0; first < kForestRows; first += kVectors * kFloats) {
    Floats totals[kVectors] = {};
    for (ForestJob tree = job; tree.trees > 0; --tree.trees) {
      const Leaves reached = leaves<0>(tree, rows + first);
      for (int v = 0; v < kVectors; ++v) totals[v] += reached.of[v];
      tree.offsets += kTreeSplits;
      tree.thresholds += kTreeSplits;
      tree.values += kTreeNodes;
    }
    for (int v = 0; v < kVectors; ++v) store(results + first + v * kFloats, totals[v]);
  }
}

}  // namespace

extern const ForestLoops forest{sums};

}  // namespace ctxdet::CTXDET_LEVEL
