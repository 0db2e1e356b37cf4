// Summed-area tables of a map and of its absolute values (its mass).
#pragma once

#include <vector>

#include "kernels/kernels.h"
#include "scratch.h"
#include "search/box_set.h"

namespace ctxdet {

class SumTable {
 public:
  // Only bounds need the mass, so a search that sweeps everything goes without.
  SumTable(int rows, int columns, bool with_mass);

  void append_row(const double* values);

  std::ptrdiff_t stride() const { return stride_; }
  double total_mass() const { return total_mass_; }

  // Entry [y][x] is the sum over rows below y and columns below x.
  const double* sums(int y) const { return sums_.data() + kOrigin + y * stride_; }
  const double* mass(int y) const { return mass_.data() + kOrigin + y * stride_; }

  // The sums along `axis`, at `index` of the other. A column is copied out when first asked for.
  const double* line(Axis axis, int index) {
    if (axis == kX) return sums(index);
    return copied_[index] ? copied_[index] : copy_column(index);
  }

  double sum(const Box& box) const { return over(sums(box.y0), sums(box.y1), box); }
  double positive(const Box& box) const {
    return 0.5 * (over(mass(box.y0), mass(box.y1), box) + sum(box));
  }

 private:
  // Room for the padding, placed so that column 1, where writing starts, begins a cache line.
  static constexpr int kOrigin = 2 * kTablePad - 1;

  static double over(const double* top, const double* bottom, const Box& box) {
    return (bottom[box.x1] - bottom[box.x0]) - (top[box.x1] - top[box.x0]);
  }
  const double* copy_column(int x);

  int rows_, columns_, filled_ = 0;
  bool with_mass_;
  std::ptrdiff_t stride_, column_stride_;
  double total_mass_ = 0;
  Scratch<double> sums_, mass_, transposed_;
  std::vector<const double*> copied_;
  int copied_count_ = 0;
};

}  // namespace ctxdet
