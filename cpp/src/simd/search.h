// The vector loops of the box search.
#pragma once

#include <cstddef>

#include "ctxdet/box.h"

namespace ctxdet {

// Lines of a summed-area table repeat their first and last value this many times, so that a vector
// may start anywhere from -kTablePad to the last index.
inline constexpr int kTablePad = 8;

// plus[i] - minus[i] for i below `count`.
struct Strip {
  const double* plus;
  const double* minus;
  int count;
};

// Scores every box of a set. A lane holds a left edge; widths, then heights and tops, are looped.
//
// The terms of the score whose rectangles span the same rows form a band. For one vector of left
// edges, a band's profile holds, for each row, the sum of its terms' table differences between
// their right and left edges. A box then costs two profile entries for each band.
struct Sweep {
  struct Term {
    const double* table;
    int band;
  };
  struct Rows {  // `count` table rows from `first` are the band's profile entries from `entry`
    int first, count, entry;
  };
  struct Width {
    int width;
    int first_left, last_left;
    int first_span, end_span;
  };
  struct Span {
    int top, height;
  };

  const Term* terms;
  int term_count;
  std::ptrdiff_t stride;
  int columns;
  const Rows* rows;  // two for each band
  int band_count;
  const Width* widths;
  int width_count;
  const int* offsets;  // [width][term][left, right], from the box's left edge
  const Span* spans;
  const int* entries;  // [span][band][top, bottom]
  const RealBox* truths;
  int truth_count;
  double loss_weight;
  const RealBox* taken;
  int taken_count;
  double max_iou;
  const double* masked;  // a table that counts masked cells, or null
  double* profiles;      // room for a vector for each entry
};

struct Incumbent {
  Box box;
  double score;
};

struct SearchLoops {
  int lanes;
  // Writes row y + 1 of a summed-area table from row y and the map's row y, and likewise that of
  // the positive values unless `positive` is null. Both pointers are at column 0 of row y.
  // Returns the sum of the row's absolute values.
  double (*integrate_row)(const double* values, int count, double* sums, double* positive,
                          std::ptrdiff_t stride);
  // The sum of the four strips' maxima.
  double (*strip_maxima)(const Strip* strips);
  void (*sweep)(const Sweep& sweep, Incumbent& best);
};

}  // namespace ctxdet
