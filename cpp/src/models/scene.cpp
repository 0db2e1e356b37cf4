#include "ctxdet/scene.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "search/reach.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

using Rows = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;

constexpr int kGridSide = 32;
constexpr int kSizeDivisors[] = {1, 2, 4, 7};  // of the grid's long side
constexpr double kCandidateIou = 0.4;
constexpr double kStripWidth = 0.2;  // of the box's side
constexpr float kPartWeight = 0.6f, kShapeWeight = 0.3f, kBorderWeight = 0.5f, kConstant = 3;

auto row_of(std::span<const float> values) {
  return Eigen::Map<const Row>(values.data(), values.size());
}

// Not cut to the map.
Box reached(const Box& box, const std::array<Reach, 2>& reach) {
  const Interval x = reach[kX].offsets(box.x1 - box.x0, kMaxMapSide);
  const Interval y = reach[kY].offsets(box.y1 - box.y0, kMaxMapSide);
  return {box.x0 + x.low, box.y0 + y.low, box.x0 + x.high, box.y0 + y.high};
}

void check(const JointLayout& layout, MapShape shape) {
  require(int(layout.average.size()) == shape.dimension,
          "the model was fitted on features of another dimension");
  require(layout.pyramid >= 1 && layout.pyramid <= 8, "pyramid must be 1 to 8");
  require(layout.theta >= 0 && layout.theta <= 100, "theta must be 0 to 100");
}

void check(const Box& box, int rows, int columns) {
  require(0 <= box.x0 && box.x0 < box.x1 && box.x1 <= columns && 0 <= box.y0 && box.y0 < box.y1 &&
              box.y1 <= rows,
          "a box must cover at least one cell, and lie on the map");
}

}  // namespace

Scene::Scene(const FeatureMap& map)
    : map_(map),
      shape_(shape_of(map)),
      pool_(std::max(1, (std::max(shape_.rows, shape_.columns) + kGridSide / 2) / kGridSide)),
      whole_(shape_.dimension),
      unit_(shape_.dimension) {
  const Box everything{0, 0, shape_.columns, shape_.rows};
  box_sums(map, {&everything, 1}, whole_.data());
  const auto* words = std::get_if<WordMap>(&map);
  const float count = words ? float(words->words.size()) : float(shape_.rows) * shape_.columns;
  for (int d = 0; d < shape_.dimension; ++d) {
    unit_[d] = !words ? 1 / count : whole_[d] > 0 ? 1 / std::sqrt(count * whole_[d]) : 0;
    whole_[d] *= unit_[d];
  }
}

Box Scene::to_cells(const Box& box) const {
  const auto x = [&](int edge) {
    return std::min(std::clamp(edge, 0, grid_columns()) * pool_, shape_.columns);
  };
  const auto y = [&](int edge) {
    return std::min(std::clamp(edge, 0, grid_rows()) * pool_, shape_.rows);
  };
  return {x(box.x0), y(box.y0), x(box.x1), y(box.y1)};
}

Box Scene::snapped(const RealBox& box) const {
  const auto nearest = [](double edge, int low, int high) {
    return edge > low ? int(std::min<double>(edge + 0.5, high)) : low;
  };
  const int x0 = nearest(box.x0, 0, shape_.columns - 1), y0 = nearest(box.y0, 0, shape_.rows - 1);
  return {x0, y0, nearest(box.x1, x0 + 1, shape_.columns), nearest(box.y1, y0 + 1, shape_.rows)};
}

void Scene::joint_features(const JointLayout& layout, const Box& box, float* features) const {
  check(layout, shape_);
  check(box, grid_rows(), grid_columns());
  std::vector<Box> regions;
  for (int part = 0; part < layout.pyramid * layout.pyramid; ++part) {
    regions.push_back(to_cells(reached(box, part_of(layout.pyramid, part))));
  }
  const Reach grown{.theta = layout.theta};
  regions.push_back(to_cells(reached(box, {grown, grown})));
  Rows sums(regions.size(), shape_.dimension);
  box_sums(map_, regions, sums.data());

  Eigen::Map<Rows> out(features, layout.rows(), layout.columns());
  const int first = layout.rows() - int(regions.size());
  for (int i = 0; i < int(regions.size()); ++i) {
    const auto [x0, y0, x1, y1] = regions[i];
    const float share = float(x1 - x0) * (y1 - y0) / (float(shape_.rows) * shape_.columns);
    out.row(first + i) << sums.row(i) * row_of(unit_) - share * row_of(layout.average),
        share * layout.share_scale;
  }
  if (first > 0) {
    out.row(0) = out.row(1);
    for (int i = 2; i < layout.rows() - 1; ++i) out.row(0) += out.row(i);
  }
  out.row(layout.rows() - 1) -= out.row(0);
}

JointMaps Scene::joint_maps(const JointLayout& layout, std::span<const float> weights) const {
  check(layout, shape_);
  require(weights.size() == std::size_t(layout.rows()) * layout.columns(),
          "the weights do not fit the joint features");
  const Eigen::Map<const Rows> matrix(weights.data(), layout.rows(), layout.columns());
  const auto on_sums = matrix.leftCols(shape_.dimension);
  const Rows scaled = on_sums.rowwise() * row_of(unit_);
  const int rows = grid_rows(), columns = grid_columns();
  JointMaps maps;
  maps.values.resize(std::size_t(layout.rows()) * rows * columns);
  score_maps(map_, {scaled.data(), layout.rows(), shape_.dimension}, pool_, maps.values.data());

  std::vector<ScoreMap> views;
  float* value = maps.values.data();
  for (int m = 0; m < layout.rows(); ++m) {
    views.push_back(Grid<const float>{value, rows, columns});
    const float per_cell = (layout.share_scale * matrix(m, shape_.dimension) -
                            (on_sums.row(m) * row_of(layout.average)).sum()) /
                           (float(shape_.rows) * shape_.columns);
    for (int y = 0; y < rows; ++y) {
      const float per_column = per_cell * std::min(pool_, shape_.rows - y * pool_);
      for (int x = 0; x < columns; ++x)
        *value++ += per_column * std::min(pool_, shape_.columns - x * pool_);
    }
  }
  maps.score.inside = views.front();
  maps.score.theta = layout.theta;
  if ((matrix.row(layout.rows() - 1) != 0).any()) maps.score.context = views.back();
  if (layout.pyramid > 1)
    maps.score.pyramid.push_back({layout.pyramid, {views.begin() + 1, views.end() - 1}});
  return maps;
}

std::vector<Found> Scene::candidates(const JointMaps& maps, int count) const {
  std::vector<Found> all;
  for (const int divisor : kSizeDivisors) {
    Limits limits;
    limits.max_width = limits.max_height =
        std::max(1, std::max(grid_rows(), grid_columns()) / divisor);
    for (Found found : best_boxes(maps.score, count, kCandidateIou, limits)) {
      found.box = to_cells(found.box);
      const auto same = [&](const Found& other) { return other.box == found.box; };
      if (std::none_of(all.begin(), all.end(), same)) all.push_back(found);
    }
  }
  return all;
}

void Scene::close_features(const Box& box, float* features) const {
  check(box, shape_.rows, shape_.columns);
  const auto [x0, y0, x1, y1] = box;
  const auto strip = [](int side) { return std::max(1, int(kStripWidth * side + 0.5)); };
  const Box outer{std::max(0, x0 - strip(x1 - x0)), std::max(0, y0 - strip(y1 - y0)),
                  std::min(shape_.columns, x1 + strip(x1 - x0)),
                  std::min(shape_.rows, y1 + strip(y1 - y0))};
  const Box regions[kRegions - 1] = {reached(box, part_of(2, 0)), reached(box, part_of(2, 1)),
                                     reached(box, part_of(2, 2)), reached(box, part_of(2, 3)),
                                     {outer.x0, y0, x0, y1},      {x0, outer.y0, x1, y0},
                                     {x1, y0, outer.x1, y1},      {x0, y1, x1, outer.y1}};
  Eigen::Map<Rows> sums(features, kRegions, shape_.dimension);
  box_sums(map_, regions, &sums(1, 0));
  sums.row(0) = sums.row(1) + sums.row(2) + sums.row(3) + sums.row(4);
  if (std::holds_alternative<WordMap>(map_)) sums = sums.sqrt();
  for (int i = 0; i < kRegions; ++i) {
    sums.row(i) *= (i ? kPartWeight : 1) / (sums.row(i).matrix().norm() + 1e-6f);
  }

  const float side = float(std::max(shape_.rows, shape_.columns));
  const float w = std::log((x1 - x0) / side) + 1, h = std::log((y1 - y0) / side) + 1;
  Eigen::Map<Row> geometry(features + sums.size(), kGeometry);
  geometry << w, h, w * w, h * h, w * h, x0 == 0, y0 == 0, x1 == shape_.columns, y1 == shape_.rows,
      kConstant;
  geometry.head(5) *= kShapeWeight;
  geometry.segment(5, 4) *= kBorderWeight;
}

}  // namespace ctxdet
