// The one search loop.
#pragma once

#include <optional>

#include "search/budget.h"
#include "search/objective.h"

namespace ctxdet {

// Whether the map is so small that a search for `count` boxes will sweep it, and bound nothing.
bool sweeps_everything(const Score& score, const Limits& limits, Bound bound, int count);

// The best legal box, if one scores above `to_beat`.
std::optional<Found> branch_and_bound(Objective& objective, Bound bound, double to_beat,
                                      Budget& budget);

}  // namespace ctxdet
