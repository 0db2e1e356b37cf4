// Upper bounds on a table's sum over any rectangle of a set.
#pragma once

#include "search/box_set.h"
#include "search/sum_table.h"

namespace ctxdet {

// The paper's bound: positive mass of the largest rectangle, negative mass of the smallest.
double mass_bound(const SumTable& table, const BoxSet& set);

// A much tighter one, for rectangles whose sides are at least `shortest` (by axis) long.
double strip_bound(SumTable& table, const BoxSet& set, const std::array<int, 2>& shortest);

}  // namespace ctxdet
