// A score as a sum of terms: tables, each summed over a rectangle that follows the box.
#pragma once

#include <optional>
#include <vector>

#include "ctxdet/search.h"
#include "search/reach.h"
#include "search/score_cells.h"
#include "search/sum_table.h"

namespace ctxdet {

struct Term {
  SumTable table;
  std::array<Reach, 2> reach;
};

class Objective {
 public:
  // Cells below `floor` count as `floor`. Without `with_bounds`, sets can only be swept.
  Objective(const Score& score, const Limits& limits, Bound bound, bool with_bounds, double floor);

  // Narrows the set towards its legal boxes. False if it has none; exact for a single box.
  bool narrow(BoxSet& set) const;
  // No box of a narrowed set scores higher.
  double bound(const BoxSet& set);
  double score_of(const Box& box) const;
  // The heights that are legal for a width.
  Interval heights(int width) const;

  // Rules out the boxes that overlap this one by more than `max_iou`.
  void take(const Box& box);

  double total_mass() const;

  const Score& score;
  const Limits& limits;
  std::array<int, 2> extent;
  std::vector<Term> terms;  // those of equal reach in y are neighbours
  std::optional<SumTable> masked;
  std::vector<RealBox> taken;
  double max_iou = 1;

 private:
  bool avoid_mask(BoxSet& set) const;

  Bound bound_;
};

// No box of the set has a higher loss.
double loss_bound(const Score& score, const BoxSet& set);

// What a term of this reach sums over, for one box.
Box rectangle(const Box& box, const std::array<Reach, 2>& reach, std::array<int, 2> extent);

// Whether the score is one map's sum and every box is legal, whatever its score.
bool is_plain(const Score& score, const Limits& limits);

}  // namespace ctxdet
