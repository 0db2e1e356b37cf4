// Sets of boxes, as an interval for each of the four edges.
#pragma once

#include <algorithm>
#include <array>

#include "ctxdet/box.h"

namespace ctxdet {

enum Axis { kX, kY };
constexpr Axis other(Axis axis) { return axis == kX ? kY : kX; }

struct Interval {
  int low, high;  // both included

  int count() const { return high - low + 1; }
  int middle() const { return (low + high) / 2; }
};

// Where boxes start and end along one axis.
struct Edges {
  Interval start, end;

  // Whether every start lies at or before every end.
  bool ordered() const { return start.high <= end.low; }
  int shortest() const { return end.low - start.high; }
  int longest() const { return end.high - start.low; }
};

using BoxSet = std::array<Edges, 2>;  // by axis

inline Box largest(const BoxSet& set) {
  return {set[kX].start.low, set[kY].start.low, set[kX].end.high, set[kY].end.high};
}

// The part that all the set's boxes cover. It has no area if they share none.
inline Box core(const BoxSet& set) {
  const int x0 = set[kX].start.high, y0 = set[kY].start.high;
  return {x0, y0, std::max(x0, set[kX].end.low), std::max(y0, set[kY].end.low)};
}

inline BoxSet all_boxes(int columns, int rows) {
  return {{{{0, columns - 1}, {1, columns}}, {{0, rows - 1}, {1, rows}}}};
}

inline BoxSet only(const Box& box) {
  return {{{{box.x0, box.x0}, {box.x1, box.x1}}, {{box.y0, box.y0}, {box.y1, box.y1}}}};
}

// No box of the set has a lower IoU with `box`.
inline double least_iou(const BoxSet& set, const RealBox& box) {
  const auto area = [](const auto& b) { return double(b.x1 - b.x0) * (b.y1 - b.y0); };
  const auto shared = [&](const Box& b) {
    return std::max(0.0, std::min<double>(b.x1, box.x1) - std::max<double>(b.x0, box.x0)) *
           std::max(0.0, std::min<double>(b.y1, box.y1) - std::max<double>(b.y0, box.y0));
  };
  const Box outer = largest(set);
  return shared(core(set)) / (area(outer) + area(box) - shared(outer));
}

}  // namespace ctxdet
