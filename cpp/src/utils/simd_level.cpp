#include <cstdlib>
#include <stdexcept>

#include "ctxdet/simd.h"
#include "simd/loops.h"

namespace ctxdet {

namespace baseline {
extern const Loops table;
}
namespace avx2 {
extern const Loops table;
}
namespace avx512 {
extern const Loops table;
}

namespace {

struct Level {
  std::string name;
  const Loops* loops;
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

const Loops& loops() { return *active_level().loops; }

std::string simd_level() { return active_level().name; }

std::vector<std::string> simd_levels() {
  std::vector<std::string> names;
  for (const Level& level : runnable_levels()) names.push_back(level.name);
  return names;
}

}  // namespace ctxdet
