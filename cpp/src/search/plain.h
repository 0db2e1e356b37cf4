// The search for the box with the highest sum over one map, where every box is legal.
#pragma once

#include <optional>

#include "search/budget.h"
#include "search/tile_table.h"

namespace ctxdet {

class PlainSearch {
 public:
  explicit PlainSearch(const Cells& cells) : cells_(cells), table_(cells) {}

  double total_mass() const { return table_.total_mass(); }
  // The best box, if one scores above `to_beat`.
  std::optional<Found> best(double to_beat, Budget& budget) const;

 private:
  Cells cells_;
  TileTable table_;
};

}  // namespace ctxdet
