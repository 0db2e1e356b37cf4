// The hot loops, as tables of functions. Each file here is compiled once for each instruction set.
#pragma once

#include "simd/assign.h"
#include "simd/chi2.h"
#include "simd/forest.h"
#include "simd/gaussian.h"
#include "simd/gradients.h"
#include "simd/pairs.h"
#include "simd/polar.h"
#include "simd/rows.h"
#include "simd/search.h"
#include "simd/tiles.h"

namespace ctxdet {

struct Loops {
  const AssignLoops* assign;
  const Chi2Loops* chi2;
  const ForestLoops* forest;
  const GaussianLoops* gaussian;
  const GradientLoops* gradients;
  const PairLoops* pairs;
  const PolarLoops* polar;
  const RowLoops* row_products;
  const SearchLoops* search;
  const TileLoops* tiles;
};

// Those of the level in use.
const Loops& loops();

}  // namespace ctxdet
