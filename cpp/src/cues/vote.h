// A weighted mean of boxes, one of which is the candidate's own.
#pragma once

#include <algorithm>
#include <array>

#include "ctxdet/box.h"

namespace ctxdet {

// Edges are numbered left, top, right, bottom. A side counts as at least a pixel.
inline double side_across(const RealBox& box, int edge) {
  return std::max(1.0, edge % 2 ? box.y1 - box.y0 : box.x1 - box.x0);
}

struct Vote {
  std::array<double, 4> shift{};
  double weight = 0;

  void add(const RealBox& own, const RealBox& other, double other_weight) {
    const double outwards[] = {own.x0 - other.x0, own.y0 - other.y0, other.x1 - own.x1,
                               other.y1 - own.y1};
    for (int edge = 0; edge < 4; ++edge) shift[edge] += other_weight * outwards[edge];
    weight += other_weight;
  }

  // How far the mean's edge lies outside the candidate's, in its sides.
  double offset(const RealBox& own, double own_weight, int edge) const {
    return weight > 0 ? shift[edge] / ((weight + own_weight) * side_across(own, edge)) : 0;
  }
};

}  // namespace ctxdet
