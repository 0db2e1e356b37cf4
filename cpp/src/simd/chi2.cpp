#include "simd/chi2.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

// Keeps 0 / 0 away, and the product of two denominators a normal number.
constexpr float kTiny = 1e-18f;
constexpr int kTileRows = kFloats == 16 ? 4 : 2, kTileColumns = kFloats == 16 ? 3 : 2;

// Division is the slowest step, so two fractions share one: a/s + b/t = (at + bs) / (st).
template <int Rows, int Columns, class Load>
inline void add_terms(const float* const* x, const float* const* y, Load read,
                      Floats (&sums)[Rows][Columns]) {
#pragma GCC unroll 4
  for (int c = 0; c < Columns; ++c) {
    const Floats y0 = read(y[c], 0), y1 = read(y[c], kFloats);
    const Floats safe0 = y0 + kTiny, safe1 = y1 + kTiny;
#pragma GCC unroll 4
    for (int r = 0; r < Rows; ++r) {
      const Floats x0 = read(x[r], 0), x1 = read(x[r], kFloats);
      const Floats d0 = x0 - y0, d1 = x1 - y1, s0 = x0 + safe0, s1 = x1 + safe1;
      sums[r][c] += (d0 * d0 * s1 + d1 * d1 * s0) / (s0 * s1);
    }
  }
}

template <int Rows, int Columns>
void tile(const Chi2Block& block, int row, int column) {
  const float *x[Rows], *y[Columns];
  for (int r = 0; r < Rows; ++r) x[r] = block.x + std::ptrdiff_t(row + r) * block.dimension;
  for (int c = 0; c < Columns; ++c) y[c] = block.y + std::ptrdiff_t(column + c) * block.dimension;
  Floats sums[Rows][Columns] = {};
  int d = 0;
  for (; d + 2 * kFloats <= block.dimension; d += 2 * kFloats) {
    add_terms(x, y, [d](const float* values, int i) { return load(values + d + i); }, sums);
  }
  if (const int left = block.dimension - d; left > 0) {
    const auto tail = [d, left](const float* values, int i) {
      return left > i ? load_first(values + d + i, min(left - i, kFloats)) : Floats{};
    };
    add_terms(x, y, tail, sums);
  }
  for (int r = 0; r < Rows; ++r) {
    for (int c = 0; c < Columns; ++c) {
      block.distances[(row + r) * block.stride + column + c] = sum_of(sums[r][c]);
    }
  }
}

template <int Rows>
void strip(const Chi2Block& block, int row) {
  int column = 0;
  for (; column + kTileColumns <= block.y_rows; column += kTileColumns) {
    tile<Rows, kTileColumns>(block, row, column);
  }
  for (; column < block.y_rows; ++column) tile<Rows, 1>(block, row, column);
}

void distances(const Chi2Block& block) {
  int row = 0;
  for (; row + kTileRows <= block.x_rows; row += kTileRows) strip<kTileRows>(block, row);
  for (; row < block.x_rows; ++row) strip<1>(block, row);
}

}  // namespace

extern const Chi2Loops chi2{distances};

}  // namespace ctxdet::CTXDET_LEVEL
