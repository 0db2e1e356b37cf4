// Sums of a feature map over boxes of cells, and its linear scores.
#pragma once

#include <span>
#include <variant>
#include <vector>

#include "ctxdet/box.h"
#include "ctxdet/words.h"

namespace ctxdet {

// Words, each of which stands for a unit vector of `dimension` numbers.
struct WordMap {
  Words words;
  int dimension;
};
using VectorMap = Grid<const float>;
using FeatureMap = std::variant<WordMap, VectorMap>;

struct MapShape {
  int rows, columns, dimension;
};
// Throws std::invalid_argument if the map is empty or too large.
MapShape shape_of(const FeatureMap& map);

// Any box's sum (for words, its histogram) in time that does not depend on its area.
class IntegralHistogram {
 public:
  // Takes 4 * (rows + 1) * (columns + 1) * dimension bytes, and refuses more than 4 GiB.
  explicit IntegralHistogram(const FeatureMap& map);

  int dimension() const { return shape_.dimension; }

  // Writes `dimension` numbers for each box. Boxes must lie on the map.
  void sums(std::span<const Box> boxes, float* sums) const;

 private:
  std::size_t offset(int y, int x) const;

  MapShape shape_;
  std::vector<float> table_;
};

// The same sums, through such a table or cell by cell, whichever is quicker for these boxes.
void box_sums(const FeatureMap& map, std::span<const Box> boxes, float* sums);

// Each row of `weights` gives one score map, whose cells add up pool x pool cells of the features.
// Writes weights.rows x ceil(rows / pool) x ceil(columns / pool) numbers.
void score_maps(const FeatureMap& map, Grid<const float> weights, int pool, float* scores);

}  // namespace ctxdet
