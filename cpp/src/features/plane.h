// A float image with a margin, so that vector loops need no special case at its edges.
#pragma once

#include <algorithm>
#include <vector>

#include "simd/loops.h"
#include "utils/scratch.h"

namespace ctxdet {

class Plane {
 public:
  // Each row can be indexed from -margin to columns + margin + kSlack, and starts out as zeros
  // beyond its columns.
  Plane(int rows, int columns, int margin)
      : rows_(rows),
        columns_(columns),
        margin_(round_up(margin, kSlack)),
        stride_(round_up(columns, kSlack) + 2 * margin_ + kSlack),
        values_(std::size_t(rows) * stride_) {
    for (int y = 0; y < rows; ++y) {
      std::fill(row(y) - margin_, row(y), 0.0f);
      std::fill(row(y) + columns, row(y) - margin_ + stride_, 0.0f);
    }
  }

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  int stride() const { return stride_; }
  float* row(int y) const { return &values_[std::size_t(y) * stride_ + margin_]; }

  // Repeats the row's first and last value `count` times outwards.
  void extend(int y, int count) const {
    std::fill_n(row(y) - count, count, row(y)[0]);
    std::fill_n(row(y) + columns_, count, row(y)[columns_ - 1]);
  }

 private:
  int rows_, columns_, margin_, stride_;
  Scratch<float> values_;
};

// A symmetric filter, applied along rows or down columns.
class Filter {
 public:
  // `weight(offset)` is scaled to sum to 1 over the offsets -radius to radius.
  template <class Weight>
  Filter(int radius, Weight weight) : radius_(radius), taps_(2 * radius + 1) {
    float total = 0;
    for (int offset = -radius; offset <= radius; ++offset)
      total += weights_.emplace_back(weight(offset));
    for (float& value : weights_) value /= total;
  }

  int radius() const { return radius_; }

  // `source(offset)` gives the numbers that lie `offset` away from those to filter.
  template <class Source>
  void apply(Source source, int count, float* out) {
    for (int offset = -radius_; offset <= radius_; ++offset)
      taps_[offset + radius_] = source(offset);
    loops().gradients->blend(taps_.data(), weights_.data(), int(taps_.size()), count, out);
  }

 private:
  int radius_;
  std::vector<float> weights_;
  std::vector<const float*> taps_;
};

}  // namespace ctxdet
