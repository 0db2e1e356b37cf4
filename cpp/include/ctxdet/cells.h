// Boxes on a grid of cells that tiles an image.
#pragma once

#include "ctxdet/box.h"

namespace ctxdet {

struct CellGrid {
  int columns, rows;
  double cell_width = 1, cell_height = 1;  // in the boxes' units
};

// The cells whose centres lie in the box, or the nearest cell if there is none.
Box snap_to_cells(const RealBox& box, const CellGrid& grid);

// The outer edge of the box's ring, as search.h defines it, cut to the grid.
Box ring_bounds(const Box& box, double theta, const CellGrid& grid);

// One of the box's n x n parts in reading order, as search.h defines them.
Box pyramid_part(const Box& box, int n, int part);

}  // namespace ctxdet
