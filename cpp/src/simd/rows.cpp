#include "simd/rows.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

void dots(const float* const* rows, const float* vector, int length, float* results) {
  Floats sums[kRowsAtOnce] = {};
  int i = 0;
  for (; i + kFloats <= length; i += kFloats) {
    for (int r = 0; r < kRowsAtOnce; ++r) sums[r] += load(rows[r] + i) * load(vector + i);
  }
  for (int r = 0; r < kRowsAtOnce; ++r) {
    results[r] =
        sum_of(sums[r] + load_first(rows[r] + i, length - i) * load_first(vector + i, length - i));
  }
}

void add_scaled(const float* const* given, const float* given_factors, int length, float* sums,
                const float* const* next) {
  const float *rows[kRowsAtOnce], *ahead[kRowsAtOnce];
  float factors[kRowsAtOnce];
  for (int r = 0; r < kRowsAtOnce; ++r) {
    rows[r] = given[r];
    ahead[r] = next[r];
    factors[r] = given_factors[r];
  }
  int i = 0;
  for (; i + kFloats <= length; i += kFloats) {
    Floats sum = load(sums + i);
    for (int r = 0; r < kRowsAtOnce; ++r) {
      __builtin_prefetch(ahead[r] + i, 0, 2);
      sum += factors[r] * load(rows[r] + i);
    }
    store(sums + i, sum);
  }
  for (; i < length; ++i) {
    for (int r = 0; r < kRowsAtOnce; ++r) sums[i] += factors[r] * rows[r][i];
  }
}

}  // namespace

extern const RowLoops row_products{dots, add_scaled};

}  // namespace ctxdet::CTXDET_LEVEL
