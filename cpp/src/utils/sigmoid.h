#pragma once

#include <cmath>

namespace ctxdet {

inline double sigmoid(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

}  // namespace ctxdet
