// Sets of boxes, as an interval for each of the four edges.
#pragma once

#include <algorithm>
#include <array>

#include "data/areas.h"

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

inline BoxSet boxes_within(const Box& area) {
  return {{{{area.x0, area.x1 - 1}, {area.x0 + 1, area.x1}},
           {{area.y0, area.y1 - 1}, {area.y0 + 1, area.y1}}}};
}

inline bool is_single(const BoxSet& set) {
  return set[kX].longest() == set[kX].shortest() && set[kY].longest() == set[kY].shortest();
}

// Narrows the edges to those of some length from `least` to `most`. False if there is none.
inline bool limit_length(Edges& edges, int least, int most) {
  auto& [start, end] = edges;
  start = {std::max(start.low, end.low - most), std::min(start.high, end.high - least)};
  end = {std::max(end.low, start.low + least), std::min(end.high, start.high + most)};
  return least <= most && start.low <= start.high && end.low <= end.high;
}

inline BoxSet only(const Box& box) {
  return {{{{box.x0, box.x0}, {box.x1, box.x1}}, {{box.y0, box.y0}, {box.y1, box.y1}}}};
}

// No box of the set has a lower IoU with `box`.
inline double least_iou(const BoxSet& set, const RealBox& box) {
  const Box outer = largest(set);
  return shared_area(core(set), box) / (area(outer) + area(box) - shared_area(outer, box));
}

}  // namespace ctxdet
