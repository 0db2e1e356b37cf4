// The first stage of a localizer: each class's best boxes under the three kernels.
#pragma once

#include "ctxdet/localizer.h"
#include "ctxdet/search_grid.h"
#include "models/term.h"

namespace ctxdet {

class ExactSearch {
 public:
  explicit ExactSearch(const Record& record);

  int class_count() const { return weights_.rows; }
  int dimension() const { return int(layout_.average.size()); }

  // `count` boxes for each of the classes, or at least that many of each size. Their scores are
  // margins.
  std::vector<Detection> propose(const FeatureMap& map, double width, double height,
                                 std::span<const int> labels, int count) const;

 private:
  Record record_;  // owns the arrays
  JointLayout layout_;
  Grid<const float> weights_;  // for each class, on the joint features
  Grid<const float> bands_;    // for each class, its sizes of box
  Term global_;
  int grid_side_;
  bool of_each_size_;
};

}  // namespace ctxdet
