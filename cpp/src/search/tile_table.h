// A summed-area table that is kept only along the borders of tiles. It takes one reading of the map
// and an eighth of a SumTable's memory, and bounds the sets whose intervals end on those borders.
#pragma once

#include "search/box_set.h"
#include "search/score_cells.h"
#include "simd/loops.h"
#include "utils/scratch.h"

namespace ctxdet {

class TileTable {
 public:
  explicit TileTable(const Cells& cells);

  const Tiles& tiles() const { return tiles_; }
  double total_mass() const;
  // The tiles around all positive cells, or an empty box.
  Box around_positive() const;
  void sweep(const Box& frame, Incumbent& best) const { loops_.sweep(tiles_, frame, best); }

  // The rest is as in SumTable, for coordinates that are multiples of kStep.
  static constexpr int kStep = kTile;
  double sum_to(int y, int x) const { return line(kX, y)[x]; }
  double positive_to(int y, int x) const {
    return tiles_.positive[tile_of(y) * tiles_.positive_stride + tile_of(x)];
  }
  const double* line(Axis axis, int index) const {
    return axis == kX ? tiles_.across + tile_of(index) * tiles_.across_stride
                      : tiles_.down + tile_of(index) * tiles_.down_stride;
  }

 private:
  static unsigned tile_of(unsigned coordinate) { return coordinate / kTile; }

  const TileLoops& loops_ = *loops().tiles;
  int rows_, columns_;  // of tiles
  Scratch<double> memory_;
  Tiles tiles_;
};

}  // namespace ctxdet
