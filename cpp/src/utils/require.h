#pragma once

#include <stdexcept>

namespace ctxdet {

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace ctxdet
