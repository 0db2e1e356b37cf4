#include "simd/forest.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

template <int Node>
inline Floats leaf(const ForestJob& tree, const float* rows) {
  if constexpr (Node >= kTreeSplits) {
    return splat(tree.values[Node]);
  } else {
    const Floats low = leaf<2 * Node + 1>(tree, rows), high = leaf<2 * Node + 2>(tree, rows);
    const Floats tested = load(rows + std::ptrdiff_t(tree.columns[Node]) * kForestRows);
    return tested > tree.thresholds[Node] ? high : low;
  }
}

[[gnu::flatten]] void sums(const ForestJob& job, const float* rows, float* results) {
  for (int first = 0; first < kForestRows; first += kFloats) {
    Floats total{};
    for (ForestJob tree = job; tree.trees > 0; --tree.trees) {
      total += leaf<0>(tree, rows + first);
      tree.columns += kTreeSplits;
      tree.thresholds += kTreeSplits;
      tree.values += kTreeNodes;
    }
    store(results + first, total);
  }
}

}  // namespace

extern const ForestLoops forest{sums};

}  // namespace ctxdet::CTXDET_LEVEL
