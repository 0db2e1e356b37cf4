#include "ctxdet/simd.h"

#include <cstdlib>
#include <stdexcept>

#include "kernels/kernels.h"

namespace ctxdet {

namespace baseline {
extern const Kernels table;
}
namespace avx2 {
extern const Kernels table;
}
namespace avx512 {
extern const Kernels table;
}

namespace {

struct Level {
  std::string name;
  const Kernels* kernels;
};

std::vector<Level> runnable_levels() {
  std::vector<Level> levels{{"baseline", &baseline::table}};
#ifdef CTXDET_X86_LEVELS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    levels.push_back({"avx2", &avx2::table});
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni")) {
      levels.push_back({"avx512", &avx512::table});
    }
  }
#endif
  return levels;
}

Level choose_level() {
  const std::vector<Level> levels = runnable_levels();
  const char* forced = std::getenv("CTXDET_SIMD");
  if (!forced || !*forced) return levels.back();
  std::string names;
  for (const Level& level : levels) {
    if (level.name == forced) return level;
    names += (names.empty() ? "" : ", ") + level.name;
  }
  throw std::invalid_argument("CTXDET_SIMD is '" + std::string(forced) +
                              "', but this processor runs only: " + names);
}

const Level& active_level() {
  static const Level level = choose_level();
  return level;
}

}  // namespace

const Kernels& kernels() { return *active_level().kernels; }

std::string simd_level() { return active_level().name; }

std::vector<std::string> simd_levels() {
  std::vector<std::string> names;
  for (const Level& level : runnable_levels()) names.push_back(level.name);
  return names;
}

}  // namespace ctxdet
