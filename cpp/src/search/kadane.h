// The plain case by Kadane's algorithm between pairs of lines: cubic at worst, whatever the map
// holds. A first pass over groups of lines bounds the pairs as An et al. (2009) do, which on a
// smooth map leaves few of them to run.
#pragma once

#include "search/budget.h"
#include "simd/tiles.h"

namespace ctxdet {

// About how many vector steps that takes at worst, within a box of tiles.
double kadane_steps(const Box& frame);

// Raises `best` to the best box within a box of tiles. False if the budget ran out first.
bool kadane_sweep(const Tiles& tiles, const Box& frame, Budget& budget, Incumbent& best);

}  // namespace ctxdet
