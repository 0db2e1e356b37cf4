// The chi-square distance, sum of (x - y)^2 / (x + y) with 0 / 0 taken as 0, and its kernel.
#pragma once

#include <functional>
#include <span>

#include "ctxdet/grid.h"

namespace ctxdet {

// Writes x.rows x y.rows distances. Values must lie from 0 to 1e9; those below 1e-12 or so count
// as 0. Where `y` is `x` itself, half the work is saved. `poll` is called from this thread between
// blocks of work; throw from it to stop.
void chi2_distances(Grid<const float> x, Grid<const float> y, float* distances, int threads = 1,
                    const std::function<void()>& poll = {});

// Turns each distance d into exp(-d / width).
void exponentiate(std::span<float> distances, float width);

}  // namespace ctxdet
