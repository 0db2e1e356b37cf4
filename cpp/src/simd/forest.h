// Decision trees on many rows at once. Each tests all its nodes, so that no lane has to branch.
#pragma once

#include <cstdint>

namespace ctxdet {

// Trees are complete. The children of node i are 2 i + 1 and, above its threshold, 2 i + 2.
inline constexpr int kTreeDepth = 5;
inline constexpr int kTreeSplits = (1 << kTreeDepth) - 1, kTreeNodes = 2 * kTreeSplits + 1;
inline constexpr int kForestRows = 16;

struct ForestJob {
  int trees;
  const std::int32_t* offsets;  // [tree][split]: the column that it tests, times kForestRows
  const float* thresholds;      // likewise
  const float* values;          // [tree][node]
};

struct ForestLoops {
  // `rows` is [column][kForestRows]. Writes the sum of leaves of `count` rows, or a few more.
  void (*sums)(const ForestJob& job, const float* rows, int count, float* sums);
};

}  // namespace ctxdet
