// Boxes are 0-based and half-open: (x0, y0) lies inside, (x1, y1) does not.
#pragma once

namespace ctxdet {

template <class T>
struct BasicBox {
  T x0, y0, x1, y1;

  bool operator==(const BasicBox&) const = default;
};

using Box = BasicBox<int>;         // whole cells of a grid
using RealBox = BasicBox<double>;  // pixels, or fractions of cells

}  // namespace ctxdet
