// A feature map as the context localizer sees it (Blaschko and Lampert, 2009).
#pragma once

#include <span>
#include <vector>

#include "ctxdet/pooling.h"
#include "ctxdet/search.h"

namespace ctxdet {

// The part of the joint feature map that depends on the box. Its dot products are the restriction
// and local context kernels (Eq. 1 and 2).
//
// It is a matrix with a row for the box, one for each part of its pyramid, and last one for its
// ring. A row is the region's sum less what an average region of its size holds, and then that
// size as a share of the image. All are plain sums over cells, so the search can bound the score.
struct JointLayout {
  std::span<const float> average;  // of `SearchGrid::whole` over the training images
  float share_scale;               // puts the size on the scale of the other numbers
  double theta;
  int pyramid;  // parts along each side; 1 for none

  int rows() const { return 2 + (pyramid > 1 ? pyramid * pyramid : 0); }
  int columns() const { return int(average.size()) + 1; }
};

// Throws std::invalid_argument unless the pyramid is 1 to 8, and theta 0 to 100.
void check(const JointLayout& layout);

// One map for each row of the joint features, on a search grid.
struct JointMaps {
  std::vector<float> values;
  Score score;  // a view of `values`

  JointMaps() = default;
  JointMaps(JointMaps&&) = default;
};

// The map's memory must outlive the grid.
class SearchGrid {
 public:
  explicit SearchGrid(const FeatureMap& map, int side = 32);

  MapShape shape() const { return shape_; }

  // Boxes are searched on a grid of about `side` cells along the long side, each pool x pool of the
  // map's. Those at the far borders may be smaller.
  int pool() const { return pool_; }
  int rows() const { return (shape_.rows - 1) / pool_ + 1; }
  int columns() const { return (shape_.columns - 1) / pool_ + 1; }
  Box to_cells(const Box& on_grid) const;

  // The sum over the image: a square-rooted histogram, or the mean vector. A word counts by the
  // inverse root of its frequency in this image, which tames repeated texture and stays additive.
  std::span<const float> whole() const { return whole_; }

  // Writes layout.rows() x layout.columns() numbers.
  void joint_features(const JointLayout& layout, const Box& on_grid, float* features) const;

  // The maps whose score for a box is the dot product of `weights` with its joint features.
  JointMaps joint_maps(const JointLayout& layout, std::span<const float> weights) const;

 private:
  FeatureMap map_;
  MapShape shape_;
  int pool_;
  std::vector<float> whole_, unit_;
};

}  // namespace ctxdet
