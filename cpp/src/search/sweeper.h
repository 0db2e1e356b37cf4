// Scores all the boxes of a set with vector loops, which beats splitting once the set is small.
#pragma once

#include <vector>

#include "search/objective.h"

namespace ctxdet {

class Sweeper {
 public:
  explicit Sweeper(const Objective& objective);

  // About how many vector steps sweeping the set takes, for each term.
  static double steps(const BoxSet& set);

  void sweep(const BoxSet& set, Incumbent& best);

 private:
  void plan_rows(const Edges& down, int shortest);
  void plan_spans(const Edges& down, Interval heights);
  void plan_widths(const Edges& across, Interval heights);

  const Objective& objective_;
  std::vector<Reach> bands_;
  std::vector<Sweep::Term> terms_;
  std::vector<Sweep::Rows> rows_;
  std::vector<Sweep::Width> widths_;
  std::vector<Sweep::Span> spans_;
  std::vector<int> offsets_, entries_, first_span_;
  Scratch<double> profiles_;
};

}  // namespace ctxdet
