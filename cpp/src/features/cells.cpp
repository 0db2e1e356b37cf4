#include "ctxdet/cells.h"

#include "ctxdet/search.h"
#include "search/objective.h"
#include "utils/require.h"

namespace ctxdet {

Box snap_to_cells(const RealBox& box, const CellGrid& grid) {
  require(grid.columns >= 1 && grid.rows >= 1, "a grid needs at least one cell");
  const auto nearest = [](double edge, int low, int high) {
    return edge > low ? int(std::min<double>(std::ceil(edge - 0.5), high)) : low;
  };
  const int x0 = nearest(box.x0 / grid.cell_width, 0, grid.columns - 1);
  const int y0 = nearest(box.y0 / grid.cell_height, 0, grid.rows - 1);
  return {x0, y0, nearest(box.x1 / grid.cell_width, x0 + 1, grid.columns),
          nearest(box.y1 / grid.cell_height, y0 + 1, grid.rows)};
}

Box ring_bounds(const Box& box, double theta, const CellGrid& grid) {
  require(theta >= 0 && std::isfinite(theta), "theta must be finite and at least 0");
  require(0 <= box.x0 && box.x0 <= box.x1 && box.x1 <= grid.columns && 0 <= box.y0 &&
              box.y0 <= box.y1 && box.y1 <= grid.rows &&
              std::max(grid.columns, grid.rows) <= kMaxMapCells,
          "boxes must lie on the map");
  const Reach grown{.theta = theta};
  return rectangle(box, {grown, grown}, {grid.columns, grid.rows});
}

Box pyramid_part(const Box& box, int n, int part) {
  return rectangle(box, part_of(n, part), {box.x1, box.y1});
}

}  // namespace ctxdet
