// Summed-area tables of a map and of its positive values.
#pragma once

#include <vector>

#include "search/box_set.h"
#include "simd/loops.h"
#include "utils/scratch.h"

namespace ctxdet {

class SumTable {
 public:
  // Only bounds need the positive sums, so a search that sweeps everything goes without.
  SumTable(int rows, int columns, bool with_positive);

  void append_row(const double* values);

  std::ptrdiff_t stride() const { return stride_; }
  // The sum of the absolute values.
  double total_mass() const { return total_mass_; }

  static constexpr int kStep = 1;  // between the lines that it keeps

  // Entry [y][x] is the sum over rows below y and columns below x.
  const double* sums(int y) const { return sums_.data() + kOrigin + y * stride_; }
  double sum_to(int y, int x) const { return sums(y)[x]; }
  double positive_to(int y, int x) const { return positive_[kOrigin + y * stride_ + x]; }

  // The sums along `axis`, at `index` of the other. A column is copied out when first asked for.
  const double* line(Axis axis, int index) {
    if (axis == kX) return sums(index);
    return copied_[index] ? copied_[index] : copy_column(index);
  }

 private:
  // Room for the padding, placed so that column 1, where writing starts, begins a cache line.
  static constexpr int kOrigin = 2 * kTablePad - 1;

  const double* copy_column(int x);

  int rows_, columns_, filled_ = 0;
  bool with_positive_;
  std::ptrdiff_t stride_, column_stride_;
  double total_mass_ = 0;
  Scratch<double> sums_, positive_, transposed_;
  std::vector<const double*> copied_;
  int copied_count_ = 0;
};

}  // namespace ctxdet
