#include "search/tile_table.h"

#include <utility>

namespace ctxdet {
namespace {

// A line has room before it, so that its entry 1 begins a cache line, and after it for a vector.
constexpr int kLead = kTablePad - 1;
std::ptrdiff_t line_length(int tiles) { return kTile * tiles + 2 * kTablePad; }

}  // namespace

TileTable::TileTable(const Cells& cells)
    : rows_((extent_of(*cells.map)[kY] + kTile - 1) / kTile),
      columns_((extent_of(*cells.map)[kX] + kTile - 1) / kTile),
      memory_(kLead + (rows_ + 1) * (line_length(columns_) + columns_ + 1) +
              (columns_ + 1) * line_length(rows_)) {
  std::visit(
      [&](const auto& grid) {
        tiles_.values = grid.data;
        tiles_.single = sizeof *grid.data == sizeof(float);
        tiles_.rows = grid.rows;
        tiles_.columns = grid.columns;
      },
      *cells.map);
  tiles_.level = cells.level;
  tiles_.floor = cells.floor;

  double* next = memory_.data() + kLead;
  const auto lay_out = [&](int lines, std::ptrdiff_t length, int padding) {
    double* table = std::exchange(next, next + lines * length);
    std::fill_n(table, length, 0.0);
    for (double* line = table + length; line < next; line += length) {
      line[0] = 0;
      std::fill_n(line + length - padding, padding, 0.0);
    }
    return table;
  };
  constexpr int kPadding = 2 * kTablePad - 1;
  tiles_.across = lay_out(rows_ + 1, tiles_.across_stride = line_length(columns_), kPadding);
  tiles_.down = lay_out(columns_ + 1, tiles_.down_stride = line_length(rows_), kPadding);
  tiles_.positive = lay_out(rows_ + 1, tiles_.positive_stride = columns_ + 1, 0);
  loops_.integrate(tiles_);
}

double TileTable::total_mass() const {
  const int y = kTile * rows_, x = kTile * columns_;
  return 2 * positive_to(y, x) - sum_to(y, x);
}

Box TileTable::around_positive() const {
  const auto mass = [&](int j, int i) { return positive_to(kTile * j, kTile * i); };
  const double all = mass(rows_, columns_);
  if (all == 0) return {};
  Box box{0, 0, columns_, rows_};
  while (mass(box.y0 + 1, columns_) == 0) ++box.y0;
  while (mass(rows_, box.x0 + 1) == 0) ++box.x0;
  while (mass(box.y1 - 1, columns_) == all) --box.y1;
  while (mass(rows_, box.x1 - 1) == all) --box.x1;
  return box;
}

}  // namespace ctxdet
