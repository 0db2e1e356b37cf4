#include "ctxdet/regions.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "ctxdet/cells.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

using Rows = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr double kStripWidth = 0.2;  // of the box's side
constexpr float kOneOfFour = 0.5f;

MapShape checked_shape(const FeatureMap& map, std::span<const Box> boxes) {
  const MapShape shape = shape_of(map);
  for (const auto& [x0, y0, x1, y1] : boxes) {
    require(0 <= x0 && x0 < x1 && x1 <= shape.columns && 0 <= y0 && y0 < y1 && y1 <= shape.rows,
            "a box must cover at least one cell, and lie on the map");
  }
  return shape;
}

bool has_words(const FeatureMap& map) { return std::holds_alternative<WordMap>(map); }

void set_length(Grid<float> sums, bool histograms, float length) {
  for (int row = 0; row < sums.rows; ++row) {
    Eigen::Map<Eigen::ArrayXf> values(sums.row(row), sums.columns);
    if (histograms) values = values.sqrt();
    values *= length / std::max(values.matrix().norm(), 1e-12f);
  }
}

}  // namespace

void to_unit_vectors(Grid<float> sums, bool histograms) { set_length(sums, histograms, 1); }

void window_features(const FeatureMap& map, std::span<const Box> boxes, float* features) {
  const int dimension = checked_shape(map, boxes).dimension;
  std::vector<Box> regions;
  for (const Box& box : boxes) {
    regions.push_back({});  // room for the box, whose sum is that of its quarters
    for (int part = 0; part < 4; ++part) regions.push_back(pyramid_part(box, 2, part));
  }
  box_sums(map, regions, features);
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    Eigen::Map<Rows> sums(features + i * kWindowRegions * dimension, kWindowRegions, dimension);
    sums.row(0) = sums.row(1) + sums.row(2) + sums.row(3) + sums.row(4);
    set_length({&sums(0, 0), 1, dimension}, has_words(map), 1);
    set_length({&sums(1, 0), 4, dimension}, has_words(map), kOneOfFour);
  }
}

void edge_features(const FeatureMap& map, std::span<const Box> boxes, float* features) {
  const auto [rows, columns, dimension] = checked_shape(map, boxes);
  std::vector<Box> strips;
  for (const Box& box : boxes) {
    const auto [x0, y0, x1, y1] = box;
    // A strip is at least a cell wide, where the map has one.
    const Box ring = ring_bounds(box, kStripWidth, {columns, rows});
    const int left = std::max(0, std::min(ring.x0, x0 - 1));
    const int top = std::max(0, std::min(ring.y0, y0 - 1));
    const int right = std::min(columns, std::max(ring.x1, x1 + 1));
    const int bottom = std::min(rows, std::max(ring.y1, y1 + 1));
    strips.insert(
        strips.end(),
        {{left, y0, x0, y1}, {x0, top, x1, y0}, {x1, y0, right, y1}, {x0, y1, x1, bottom}});
  }
  box_sums(map, strips, features);
  set_length({features, int(strips.size()), dimension}, has_words(map), kOneOfFour);
}

void shape_features(const FeatureMap& map, std::span<const Box> boxes, float* features) {
  const auto [rows, columns, dimension] = checked_shape(map, boxes);
  const float long_side = float(std::max(rows, columns));
  for (const auto& [x0, y0, x1, y1] : boxes) {
    const float w = 1 + std::log((x1 - x0) / long_side), h = 1 + std::log((y1 - y0) / long_side);
    Eigen::Map<Eigen::Vector<float, kShapeFeatures>> row(features);
    row << w, h, w * w, h * h, w * h, x0 == 0, y0 == 0, x1 == columns, y1 == rows;
    features += kShapeFeatures;
  }
}

void image_features(const FeatureMap& map, bool unit_length, float* features) {
  const auto [rows, columns, dimension] = shape_of(map);
  const Box everything{0, 0, columns, rows};
  box_sums(map, {&everything, 1}, features);
  if (unit_length || has_words(map)) {
    to_unit_vectors({features, 1, dimension}, has_words(map));
  } else {
    Eigen::Map<Eigen::ArrayXf>(features, dimension) /= float(rows) * columns;
  }
}

}  // namespace ctxdet
