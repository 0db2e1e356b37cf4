#include "ctxdet/chi2.h"

#include <algorithm>

#include "simd/loops.h"
#include "utils/require.h"
#include "utils/threads.h"

namespace ctxdet {
namespace {

constexpr int kBlocksPerThread = 4;  // fewer do not repay starting one

// Two blocks of rows should stay in the second-level cache.
int block_rows(int dimension) {
  return std::clamp(80'000 / std::max(dimension, 1) / 12, 1, 16) * 12;
}

void check_values(Grid<const float> rows) {
  int bad = 0;
  for (const float value : std::span(rows.data, rows.size()))
    bad |= !(value >= 0) | !(value <= 1e9f);
  require(!bad, "chi-square distances need values from 0 to 1e9");
}

}  // namespace

void chi2_distances(Grid<const float> x, Grid<const float> y, float* distances, int threads,
                    const std::function<void()>& poll) {
  require(x.columns == y.columns, "the two sets of rows differ in dimension");
  const bool symmetric = x.data == y.data && x.rows == y.rows;
  check_values(x);
  if (!symmetric) check_values(y);

  const auto compute = loops().chi2->distances;
  const int size = block_rows(x.columns);
  const std::ptrdiff_t stride = y.rows;
  const std::int64_t across = (y.rows + size - 1) / size,
                     blocks = across * ((x.rows + size - 1) / size);
  const auto fill_block = [&](std::int64_t block) {
    const int row = int(block / across) * size, column = int(block % across) * size;
    if (symmetric && column < row) return;
    const int rows = std::min(size, x.rows - row), columns = std::min(size, y.rows - column);
    compute({x.row(row), y.row(column), rows, columns, x.columns, distances + row * stride + column,
             stride});
    for (int j = column; symmetric && j < column + columns; ++j) {
      for (int i = row; i < std::min(row + rows, j); ++i) {
        distances[j * stride + i] = distances[i * stride + j];
      }
    }
  };
  share_work(blocks, std::min<std::int64_t>(threads, blocks / kBlocksPerThread), fill_block, poll);
}

void exponentiate(std::span<float> distances, float width) {
  require(width > 0, "the kernel's width must be positive");
  loops().gaussian->exponentiate(distances.data(), distances.size(), -1 / width);
}

}  // namespace ctxdet
