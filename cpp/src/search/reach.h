// Where a term's rectangle lies along one axis, given the box's start and length there.
#pragma once

#include <algorithm>
#include <cmath>

#include "search/box_set.h"

namespace ctxdet {

struct Reach {
  int part = 0, parts = 1;  // one of equal parts of the box, or
  double theta = 0;         // all of it, grown both ways

  bool operator==(const Reach&) const = default;

  // From the box's start. A margin of `extent` already reaches the map's border from anywhere.
  Interval offsets(int length, int extent) const {
    if (parts > 1) return {length * part / parts, length * (part + 1) / parts};
    const int margin = int(std::min<double>(theta * length + 0.5, extent));
    return {-margin, length + margin};
  }

  // Where the rectangle can start and end over a set whose boxes are at least `shortest` long.
  Edges over(const Edges& box, int shortest, int extent) const {
    const auto& [start, end] = box;
    if (parts > 1) {
      const auto cut = [&](int i) {
        return Interval{(start.low * (parts - i) + end.low * i) / parts,
                        (start.high * (parts - i) + end.high * i) / parts};
      };
      return {cut(part), cut(part + 1)};
    }
    if (theta == 0) return box;
    const int least = -offsets(shortest, extent).low, most = -offsets(box.longest(), extent).low;
    return {{std::max(0, start.low - most), std::max(0, start.high - least)},
            {std::min(extent, end.low + least), std::min(extent, end.high + most)}};
  }
};

// One of a box's n x n parts, in reading order.
inline std::array<Reach, 2> part_of(int n, int part) { return {{{part % n, n}, {part / n, n}}}; }

}  // namespace ctxdet
