// The weighted logistic loss of a linear model, and its gradient, in one pass over the features.
#pragma once

#include <span>

#include "ctxdet/grid.h"

namespace ctxdet {

// The spans have an entry for each row. Rows whose count is 0 are not read.
struct Examples {
  Grid<const float> features;
  std::span<const double> targets, counts, offsets;
};

// With margin = features . weights + offset, returns the sum of
// count * (log(1 + exp(margin)) - target * margin). The result does not depend on `threads`.
double logistic_loss(const Examples& examples, std::span<const float> weights, double* gradient,
                     int threads = 1);

}  // namespace ctxdet
