// One way to add up the cells of either kind of feature map.
#pragma once

#include "ctxdet/pooling.h"

namespace ctxdet {

// Throws std::invalid_argument if the map is empty, or holds a word beyond its dimension.
void check_map(const FeatureMap& map);

// Adds one cell to `sums`, and returns how many features that was.
template <class T>
int add_cell(const WordMap& map, int y, int x, T* sums) {
  const Word* words = map.words.at(y, x);
  for (int layer = 0; layer < map.words.channels; ++layer) ++sums[words[layer]];
  return map.words.channels;
}

inline int add_cell(const VectorMap& map, int y, int x, float* sums) {
  const float* vector = map.at(y, x);
  for (int d = 0; d < map.channels; ++d) sums[d] += vector[d];
  return 1;
}

}  // namespace ctxdet
