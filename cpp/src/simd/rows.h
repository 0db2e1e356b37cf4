// Products of a vector with a few rows of a matrix at a time.
#pragma once

namespace ctxdet {

inline constexpr int kRowsAtOnce = 4;

struct RowLoops {
  void (*dots)(const float* const* rows, const float* vector, int length, float* dots);
  // Adds each row times its factor to `sums`, and meanwhile fetches the `next` rows.
  void (*add_scaled)(const float* const* rows, const float* factors, int length, float* sums,
                     const float* const* next);
};

}  // namespace ctxdet
