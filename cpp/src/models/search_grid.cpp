#include "ctxdet/search_grid.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "ctxdet/cells.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

using Rows = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Row = Eigen::Array<float, 1, Eigen::Dynamic>;

auto row_of(std::span<const float> values) {
  return Eigen::Map<const Row>(values.data(), values.size());
}

int pool_for(MapShape shape, int side) {
  require(side >= 1 && side <= kMaxMapSide, "a search grid has 1 to 100,000 cells along a side");
  return std::max(1, (std::max(shape.rows, shape.columns) + side / 2) / side);
}

void check_fit(const JointLayout& layout, MapShape shape) {
  require(int(layout.average.size()) == shape.dimension,
          "the model was fitted on features of another dimension");
  check(layout);
}

}  // namespace

void check(const JointLayout& layout) {
  require(layout.pyramid >= 1 && layout.pyramid <= 8, "pyramid must be 1 to 8");
  require(layout.theta >= 0 && layout.theta <= 100, "theta must be 0 to 100");
}

SearchGrid::SearchGrid(const FeatureMap& map, int side)
    : map_(map),
      shape_(shape_of(map)),
      pool_(pool_for(shape_, side)),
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

Box SearchGrid::to_cells(const Box& box) const {
  const auto x = [&](int edge) {
    return std::min(std::clamp(edge, 0, columns()) * pool_, shape_.columns);
  };
  const auto y = [&](int edge) {
    return std::min(std::clamp(edge, 0, rows()) * pool_, shape_.rows);
  };
  return {x(box.x0), y(box.y0), x(box.x1), y(box.y1)};
}

void SearchGrid::joint_features(const JointLayout& layout, const Box& box, float* features) const {
  check_fit(layout, shape_);
  require(box.x0 < box.x1 && box.y0 < box.y1, "a box must cover at least one cell");
  const Box outer = ring_bounds(box, layout.theta, {columns(), rows()});
  std::vector<Box> regions;
  for (int part = 0; part < layout.pyramid * layout.pyramid; ++part) {
    regions.push_back(to_cells(pyramid_part(box, layout.pyramid, part)));
  }
  regions.push_back(to_cells(outer));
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

JointMaps SearchGrid::joint_maps(const JointLayout& layout, std::span<const float> weights) const {
  check_fit(layout, shape_);
  require(weights.size() == std::size_t(layout.rows()) * layout.columns(),
          "the weights do not fit the joint features");
  const Eigen::Map<const Rows> matrix(weights.data(), layout.rows(), layout.columns());
  const auto on_sums = matrix.leftCols(shape_.dimension);
  const Rows scaled = on_sums.rowwise() * row_of(unit_);
  JointMaps maps;
  maps.values.resize(std::size_t(layout.rows()) * rows() * columns());
  score_maps(map_, {scaled.data(), layout.rows(), shape_.dimension}, pool_, maps.values.data());

  std::vector<ScoreMap> views;
  float* value = maps.values.data();
  for (int m = 0; m < layout.rows(); ++m) {
    views.push_back(Grid<const float>{value, rows(), columns()});
    const float per_cell = (layout.share_scale * matrix(m, shape_.dimension) -
                            (on_sums.row(m) * row_of(layout.average)).sum()) /
                           (float(shape_.rows) * shape_.columns);
    for (int y = 0; y < rows(); ++y) {
      const float per_column = per_cell * std::min(pool_, shape_.rows - y * pool_);
      for (int x = 0; x < columns(); ++x)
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

}  // namespace ctxdet
