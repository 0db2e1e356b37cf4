// The vector kernels are compiled for several instruction sets. The best one that the processor
// has is chosen on first use, unless the environment variable CTXDET_SIMD names another.
#pragma once

#include <string>
#include <vector>

namespace ctxdet {

// The level in use: "baseline", "avx2" or "avx512".
// Throws std::invalid_argument if CTXDET_SIMD names a level that cannot run here.
std::string simd_level();

// The levels that can run here, slowest first.
std::vector<std::string> simd_levels();

}  // namespace ctxdet
