// The vector loop of the chi-square distance.
#pragma once

#include <cstddef>

namespace ctxdet {

struct Chi2Block {
  const float *x, *y;
  int x_rows, y_rows, dimension;
  float* distances;
  std::ptrdiff_t stride;
};

struct Chi2Loops {
  void (*distances)(const Chi2Block& block);
};

}  // namespace ctxdet
