#include "models/exact_search.h"

#include <algorithm>

#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr int kMaxCount = 1000;
constexpr int kSizeDivisors[] = {1, 2, 4, 7};  // of the grid's long side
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

// Sums favour large boxes, so small ones are searched for apart.
std::vector<Found> best_of_each_size(const Score& score, int long_side, int count) {
  std::vector<Found> all;
  for (const int divisor : kSizeDivisors) {
    Limits limits;
    limits.max_width = limits.max_height = std::max(1, long_side / divisor);
    for (const Found& found : best_boxes(score, count, kMaxIouWithinSize, limits)) {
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
      global_(record.part("global_term"), weights_.rows),
      of_each_size_(record.value<bool>("of_each_size")) {}

std::vector<Detection> ExactSearch::propose(const FeatureMap& map, double width, double height,
                                            std::span<const int> labels, int count) const {
  require(count >= 1 && count <= kMaxCount, "the number of boxes must be 1 to 1,000");
  const SearchGrid grid(map);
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
    const int long_side = std::max(grid.rows(), grid.columns());
    for (const Found& found : of_each_size_ ? best_of_each_size(maps.score, long_side, count)
                                            : best_boxes(maps.score, count, 0)) {
      const auto [x0, y0, x1, y1] = grid.to_cells(found.box);
      proposals.push_back(
          {{x(x0), y(y0), x(x1), y(y1)}, found.score + global_scores[i], labels[i]});
    }
  }
  return proposals;
}

}  // namespace ctxdet
