// The vector loops of the search for a plain box, on a map cut into square tiles.
#pragma once

#include <cstddef>

#include "simd/search.h"

namespace ctxdet {

inline constexpr int kTile = 8;

// A cell counts as max(value - level, floor), and as 0 beyond the map. With S(y, x) the sum over
// the cells above y and left of x, and P(y, x) that over the positive ones:
//
//   across[j][x] = S(kTile * j, x)
//   down[i][y] = S(y, kTile * i)
//   positive[j][i] = P(kTile * j, kTile * i)
struct Tiles {
  const void* values;
  bool single;  // whether they are floats
  int rows, columns;
  double level, floor;
  double *across, *down, *positive;
  std::ptrdiff_t across_stride, down_stride, positive_stride;
};

inline constexpr int kGroup = 4;

// Rows of a map, or columns. With s(x) the sum of a line's first x cells, sums[x] = s(x). For the
// g-th group of kGroup cells, low_starts[g] and high_ends[g] bound s within it from below and
// above.
struct Lines {
  double *sums, *high_ends, *low_starts;
  std::ptrdiff_t stride;
  int count;
  int length;  // with padding, to whole vectors of groups
};

struct TileLoops {
  // Fills the three tables, but for their first lines and each line's first entry, which are 0.
  void (*integrate)(const Tiles& tiles);
  // Offers every box whose corner cells lie in the corner tiles of `frame`, a box of tiles.
  void (*sweep)(const Tiles& tiles, const Box& frame, Incumbent& best);
  // Fills `lines` with the rows of a box of tiles, or its columns if `turned`.
  void (*lay_out)(const Tiles& tiles, const Box& frame, bool turned, const Lines& lines);
  // Kadane's algorithm down `count` lines, on end - start for kGroup starts and a vector of ends.
  // Writes a vector for each start, and returns the highest number of all.
  double (*kadane)(const double* starts, const double* ends, std::ptrdiff_t stride, int count,
                   double* sums, std::ptrdiff_t sums_stride);
};

}  // namespace ctxdet
