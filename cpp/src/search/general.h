// The search for any score, under any limits.
#pragma once

#include <optional>

#include "search/budget.h"
#include "search/objective.h"

namespace ctxdet {

class GeneralSearch {
 public:
  // Cells below `floor` count as `floor`.
  GeneralSearch(const Score& score, const Limits& limits, Bound bound, double floor);

  double total_mass() const { return objective.total_mass(); }
  // The best legal box, if one scores above `to_beat`.
  std::optional<Found> best(double to_beat, Budget& budget);

 private:
  const bool sweeps_, sweeps_everything_;

 public:
  Objective objective;
};

}  // namespace ctxdet
