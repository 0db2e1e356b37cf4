#include "models/exact_search.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr int kMaxCount = 1000;
constexpr double kMaxIouWithinSize = 0.4;

JointLayout layout_of(const Record& record) {
  const Grid<const float> average = record.array("average");
  const JointLayout layout{{average.data, average.size()},
                           float(record.value<double>("share_scale")),
                           record.value<double>("theta"),
                           record.value<int>("pyramid")};
  check(layout);
  return layout;
}

// As Python's size_bands.py defines it.
struct Band {
  float least_width, least_height, most_width, most_height, most_boxes, least_score;
};
constexpr int kBandNumbers = sizeof(Band) / sizeof(float);

// `count` boxes, and then more for as long as they are good.
std::vector<Found> best_in_band(const Score& score, const SearchGrid& grid, const Band& band,
                                int count, double global_score) {
  const int long_side = std::max(grid.rows(), grid.columns());
  const auto cells = [&](float share, int most) {
    return int(std::clamp(share * long_side + 1e-3, 1.0, double(most)));
  };
  Limits limits;
  limits.min_width = cells(band.least_width, grid.columns());
  limits.min_height = cells(band.least_height, grid.rows());
  limits.max_width = cells(band.most_width, grid.columns());
  limits.max_height = cells(band.most_height, grid.rows());
  const auto first = best_boxes(score, count, kMaxIouWithinSize, limits);
  limits.min_score = band.least_score - global_score;
  if (band.most_boxes <= count || first.empty() || first.back().score <= limits.min_score)
    return first;
  return best_boxes(score, int(std::min<float>(band.most_boxes, kMaxCount)), kMaxIouWithinSize,
                    limits);
}

std::vector<Found> best_of_each_size(const Score& score, const SearchGrid& grid,
                                     Grid<const float> bands, int label, int count,
                                     double global_score) {
  std::vector<Found> all;
  for (int i = 0; i < bands.columns; ++i) {
    Band band;
    std::memcpy(&band, bands.at(label, i), sizeof(band));
    if (band.most_width <= 0) continue;
    for (const Found& found : best_in_band(score, grid, band, count, global_score)) {
      if (std::ranges::count(all, found.box, &Found::box) == 0) all.push_back(found);
    }
  }
  return all;
}

}  // namespace

ExactSearch::ExactSearch(const Record& record)
    : record_(record),
      layout_(layout_of(record)),
      weights_(record.array("weights")),
      bands_(record.array("bands")),
      global_(record.part("global_term"), weights_.rows),
      grid_side_(record.value<int>("grid_side")),
      of_each_size_(record.value<bool>("of_each_size")) {
  require(bands_.rows == weights_.rows && bands_.channels == kBandNumbers, kDamaged);
  require(std::all_of(bands_.data, bands_.data + bands_.size(),
                      [](float v) { return std::isfinite(v); }),
          kDamaged);
}

std::vector<Detection> ExactSearch::propose(const FeatureMap& map, double width, double height,
                                            std::span<const int> labels, int count) const {
  require(count >= 1 && count <= kMaxCount, "the number of boxes must be 1 to 1,000");
  const SearchGrid grid(map, grid_side_);
  std::vector<double> global_scores(labels.size());
  global_.add({grid.whole().data(), 1, grid.shape().dimension}, labels, global_scores.data(), 1);
  const auto x = [&](int cells) { return std::min(width, cells * width / grid.shape().columns); };
  const auto y = [&](int cells) { return std::min(height, cells * height / grid.shape().rows); };

  std::vector<Detection> proposals;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    require(global_.covers(labels[i]), "the model has no such class");
    const JointMaps maps =
        grid.joint_maps(layout_, {weights_.row(labels[i]), weights_.row(labels[i] + 1)});
    // A part of an object scores nearly as well as the whole, so final boxes may not overlap.
    for (const Found& found : of_each_size_ ? best_of_each_size(maps.score, grid, bands_, labels[i],
                                                                count, global_scores[i])
                                            : best_boxes(maps.score, count, 0)) {
      const auto [x0, y0, x1, y1] = grid.to_cells(found.box);
      proposals.push_back(
          {{x(x0), y(y0), x(x1), y(y1)}, found.score + global_scores[i], labels[i]});
    }
  }
  return proposals;
}

}  // namespace ctxdet
