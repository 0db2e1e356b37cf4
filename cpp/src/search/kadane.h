// The plain case by Kadane's algorithm between every pair of lines: cubic, whatever the map holds.
#pragma once

#include "search/budget.h"
#include "search/objective.h"

namespace ctxdet {

// About how many vector steps that takes.
double kadane_steps(std::array<int, 2> extent);

// Raises `best` to the optimum of a plain objective. False if the budget ran out first.
bool kadane_sweep(const Objective& objective, Budget& budget, Incumbent& best);

}  // namespace ctxdet
