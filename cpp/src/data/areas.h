// The areas that IoU is made of.
#pragma once

#include <algorithm>

#include "ctxdet/box.h"

namespace ctxdet {

template <class T>
double area(const BasicBox<T>& box) {
  return double(box.x1 - box.x0) * (box.y1 - box.y0);
}

template <class A, class B>
double shared_area(const BasicBox<A>& a, const BasicBox<B>& b) {
  return std::max(0.0, std::min<double>(a.x1, b.x1) - std::max<double>(a.x0, b.x0)) *
         std::max(0.0, std::min<double>(a.y1, b.y1) - std::max<double>(a.y0, b.y0));
}

// 0 for boxes without area.
inline double iou(const RealBox& a, const RealBox& b) {
  const double shared = shared_area(a, b);
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

}  // namespace ctxdet
