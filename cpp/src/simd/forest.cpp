#include "simd/forest.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

// The vectors share each node's loads.
template <int Vectors>
struct Leaves {
  Floats of[Vectors];
};

template <int Vectors, int Node>
inline Leaves<Vectors> leaves(const ForestJob& tree, const float* rows) {
  Leaves<Vectors> chosen;
  if constexpr (Node >= kTreeSplits) {
    for (Floats& own : chosen.of) own = splat(tree.values[Node]);
  } else {
    const auto low = leaves<Vectors, 2 * Node + 1>(tree, rows);
    const auto high = leaves<Vectors, 2 * Node + 2>(tree, rows);
    const float* tested = rows + tree.offsets[Node];
    for (int v = 0; v < Vectors; ++v) {
      chosen.of[v] = tree.thresholds[Node] < load(tested + v * kFloats) ? high.of[v] : low.of[v];
    }
  }
  return chosen;
}

template <int Vectors>
[[gnu::flatten]] void add_trees(ForestJob tree, const float* rows, float* results) {
  Floats totals[Vectors] = {};
  for (; tree.trees > 0; --tree.trees) {
    const auto reached = leaves<Vectors, 0>(tree, rows);
    for (int v = 0; v < Vectors; ++v) totals[v] += reached.of[v];
    tree.offsets += kTreeSplits;
    tree.thresholds += kTreeSplits;
    tree.values += kTreeNodes;
  }
  for (int v = 0; v < Vectors; ++v) store(results + v * kFloats, totals[v]);
}

void sums(const ForestJob& job, const float* rows, int count, float* results) {
  for (int first = 0; first < count; first += 2 * kFloats) {
    if (count - first > kFloats) {
      add_trees<kForestRows == kFloats ? 1 : 2>(job, rows + first, results + first);
    } else {
      add_trees<1>(job, rows + first, results + first);
    }
  }
}

}  // namespace

extern const ForestLoops forest{sums};

}  // namespace ctxdet::CTXDET_LEVEL
