// The hot loops, as tables of functions. Each file here is compiled once for each instruction set.
#pragma once

#include "kernels/assign.h"
#include "kernels/chi2.h"
#include "kernels/gaussian.h"
#include "kernels/gradients.h"
#include "kernels/pairs.h"
#include "kernels/polar.h"
#include "kernels/rows.h"
#include "kernels/search.h"
#include "kernels/tiles.h"

namespace ctxdet {

struct Kernels {
  const AssignKernels* assign;
  const Chi2Kernels* chi2;
  const GaussianKernels* gaussian;
  const GradientKernels* gradients;
  const PairKernels* pairs;
  const PolarKernels* polar;
  const RowKernels* row_products;
  const SearchKernels* search;
  const TileKernels* tiles;
};

// Those of the level in use.
const Kernels& kernels();

}  // namespace ctxdet
