#include "learn/panels.h"

#include <algorithm>

#include "simd/loops.h"
#include "utils/require.h"
#include "utils/scratch.h"

namespace ctxdet {

Panels::Panels(Grid<const float> matrix)
    : depth_(matrix.rows),
      columns_(matrix.columns),
      panels_(std::size_t(depth_) * round_up(columns_, kPanel)) {
  for (int d = 0; d < depth_; ++d) {
    for (int j = 0; j < columns_; ++j) {
      panels_[(std::size_t(j / kPanel) * depth_ + d) * kPanel + j % kPanel] = matrix.row(d)[j];
    }
  }
}

void Panels::multiply(Grid<const float> rows, const float* offsets, float* products) const {
  constexpr int kLinesAtOnce = 128;  // they stay in the fastest cache while every row passes
  require(rows.columns == depth_, "the model was fitted on features of another dimension");
  const int room = round_up(rows.rows, kGaussianRows);
  std::vector<float> sums(std::size_t(room) * kPanel);
  for (int start = 0; start < columns_; start += kPanel) {
    std::ranges::fill(sums, 0);
    for (int line = 0; line < depth_; line += kLinesAtOnce) {
      const float* lines = &panels_[std::size_t(start) * depth_ + std::size_t(line) * kPanel];
      for (int first = 0; first < room; first += kGaussianRows) {
        const float* some[kGaussianRows];
        for (int r = 0; r < kGaussianRows; ++r) {
          some[r] = rows.row(std::min(first + r, rows.rows - 1)) + line;
        }
        loops().gaussian->add_products(some, lines, std::min(kLinesAtOnce, depth_ - line),
                                       &sums[std::size_t(first) * kPanel]);
      }
    }
    for (std::size_t row = 0; row < std::size_t(rows.rows); ++row) {
      for (int j = start; j < std::min(start + kPanel, columns_); ++j) {
        products[row * columns_ + j] = sums[row * kPanel + j - start] + offsets[j];
      }
    }
  }
}

}  // namespace ctxdet
