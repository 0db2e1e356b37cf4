#include "search/sum_table.h"

namespace ctxdet {

SumTable::SumTable(int rows, int columns, bool with_positive)
    : rows_(rows),
      columns_(columns),
      with_positive_(with_positive),
      // An odd number of cache lines spreads a column over all the cache's sets.
      stride_(round_up(columns + 3 * kTablePad, kTablePad) | kTablePad),
      column_stride_(round_up(rows + 1 + kTablePad, kTablePad)),
      sums_((rows + 1) * stride_),
      positive_(with_positive ? (rows + 1) * stride_ : 0),
      transposed_(with_positive ? (columns + 1) * column_stride_ : 0),
      copied_(with_positive ? columns + 1 : 0) {
  std::fill_n(sums_.data(), stride_, 0.0);
  if (with_positive) std::fill_n(positive_.data(), stride_, 0.0);
}

void SumTable::append_row(const double* values) {
  const std::ptrdiff_t row = kOrigin + filled_++ * stride_;
  total_mass_ += loops().search->integrate_row(values, columns_, &sums_[row],
                                               with_positive_ ? &positive_[row] : nullptr, stride_);
}

const double* SumTable::copy_column(int x) {
  double* column = &transposed_[copied_count_++ * column_stride_];
  const double* entry = sums(0) + x;
  for (int y = 0; y <= rows_; ++y) column[y] = entry[y * stride_];
  std::fill_n(column + rows_ + 1, kTablePad, 0.0);
  return copied_[x] = column;
}

}  // namespace ctxdet
