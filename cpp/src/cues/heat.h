// What the heat cue shares with Python, which fits its probe.
#pragma once

#include <vector>

#include "ctxdet/pooling.h"

namespace ctxdet {

// How much of each of `count` cells from 0 to 1 lies between `start` and `end`.
std::vector<float> coverage(double start, double end, int count);

// The map's vectors at unit length, averaged down first if the map is fine. `storage` gets the
// memory behind the result.
VectorMap probe_cells(VectorMap map, std::vector<float>& storage);

}  // namespace ctxdet
