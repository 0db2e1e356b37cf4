// How well each box fits the heat map that a linear probe draws for its class.
#include "cues/heat.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>

#include "ctxdet/regions.h"
#include "cues/measures.h"
#include "learn/panels.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

using Vector = Eigen::Map<Eigen::ArrayXf>;
using ConstVector = Eigen::Map<const Eigen::ArrayXf>;

constexpr int kMostCells = 48;        // along a side
constexpr float kNoise = 0.1f;        // the heat of a background cell
constexpr float kWellCovered = 0.3f;  // of the cover of the box's best cell
// Areas in cells, which keep means and logarithms finite.
constexpr float kEmpty = 1e-3f, kTiny = 0.1f;
constexpr int kHeatFeatures = 15;

// Along one axis, in units of the box's side.
struct Span {
  double start, end;
};
constexpr Span kBox{0, 1}, kCore{0.25, 0.75}, kBefore{-0.3, 0}, kAfter{1, 1.3};
constexpr Span kFirst{0, 0.25}, kLast{0.75, 1};

// The cells that a rectangle touches. Its edges are shares of the map's sides.
class Cover {
 public:
  Cover(const RealBox& box, Span down, Span across, int rows, int columns)
      : down_(part(box.y0, box.y1, down, rows)), across_(part(box.x0, box.x1, across, columns)) {}

  float area() const { return view(down_).sum() * view(across_).sum(); }
  float highest() const { return view(down_).maxCoeff() * view(across_).maxCoeff(); }

  // Calls visit(row, column, the share of the cell that is covered).
  template <class Visit>
  void for_each(Visit visit) const {
    const auto is_covered = [](float share) { return share > 0; };
    const int first = int(std::ranges::find_if(across_, is_covered) - across_.begin());
    for (int y = 0; y < std::ssize(down_); ++y) {
      for (int x = first; down_[y] > 0 && x < std::ssize(across_) && across_[x] > 0; ++x) {
        visit(y, x, down_[y] * across_[x]);
      }
    }
  }

 private:
  static std::vector<float> part(double start, double end, Span span, int count) {
    return coverage(start + (end - start) * span.start, start + (end - start) * span.end, count);
  }
  static ConstVector view(const std::vector<float>& shares) {
    return {shares.data(), std::ssize(shares)};
  }

  std::vector<float> down_, across_;
};

// By cell and label.
struct HeatMaps {
  Grid<const float> heat;
  Eigen::ArrayXf warmest, warmth;  // by label, over the whole map

  explicit HeatMaps(Grid<const float> maps)
      : heat(maps),
        warmest(ConstVector(maps.data, maps.channels)),
        warmth(Eigen::ArrayXf::Zero(maps.channels)) {
    for (std::size_t cell = 0; cell < heat.cells(); ++cell) {
      const ConstVector own(heat.data + cell * heat.channels, heat.channels);
      warmest = warmest.max(own);
      warmth += (own - kNoise).max(0.0f);
    }
  }

  // The box's edges are shares of the image's sides.
  void describe(const RealBox& box, int label, double logit, float* out) const {
    const auto mean = [&](Span down, Span across) {
      const Cover cover(box, down, across, heat.rows, heat.columns);
      float sum = 0;
      cover.for_each([&](int y, int x, float share) { sum += share * heat.at(y, x)[label]; });
      return sum / (cover.area() + kEmpty);
    };
    // Left, top, right and bottom.
    const Eigen::Array4f outside{mean(kBox, kBefore), mean(kBefore, kBox), mean(kBox, kAfter),
                                 mean(kAfter, kBox)};
    const Eigen::Array4f edges{mean(kBox, kFirst), mean(kFirst, kBox), mean(kBox, kLast),
                               mean(kLast, kBox)};

    const Cover cover(box, kBox, kBox, heat.rows, heat.columns);
    const float well_covered = kWellCovered * cover.highest();
    Eigen::ArrayXf by_label = Eigen::ArrayXf::Zero(heat.channels);
    float warmest_cell = 0, own_warmth = 0;
    cover.for_each([&](int y, int x, float share) {
      const float own = heat.at(y, x)[label];
      by_label += share * ConstVector(heat.at(y, x), heat.channels);
      if (share > well_covered) warmest_cell = std::max(warmest_cell, own);
      own_warmth += share * std::max(own - kNoise, 0.0f);
    });
    by_label /= cover.area() + kEmpty;
    const float whole = std::exchange(by_label[label], 0);

    const float row[] = {
        whole,
        mean(kCore, kCore),
        warmest_cell,
        by_label.maxCoeff(),
        warmest[label],
        outside.mean(),
        outside.maxCoeff(),
        outside[1],
        outside[3],
        edges.minCoeff(),
        edges[1],
        edges[3],
        own_warmth / (warmth[label] + kNoise),
        std::log(cover.area() + kTiny),
        float(logit),
    };
    static_assert(std::size(row) == kHeatFeatures);
    std::ranges::copy(row, out);
  }
};

struct Heat {
  Panels weights;
  Grid<const float> constants;

  Rows operator()(const CueInput& input) const {
    require(constants.columns == input.class_count + 1, kDamaged);
    std::vector<float> storage;
    const VectorMap cells = probe_cells(std::get<VectorMap>(*input.image.map), storage);
    Rows heat(cells.cells(), constants.columns);
    weights.multiply({cells.data, heat.count, cells.channels}, constants.data, heat.data());
    const HeatMaps maps({heat.data(), cells.rows, cells.columns, heat.length});

    const auto& [boxes, labels, scores, logits] = input.candidates;
    const auto [width, height] = input.image.size;
    Rows rows(input.size(), kHeatFeatures);
    for (std::size_t i = 0; i < input.size(); ++i) {
      const auto [x0, y0, x1, y1] = boxes[i];
      maps.describe({x0 / width, y0 / height, x1 / width, y1 / height}, labels[i], logits[i],
                    rows.data() + i * kHeatFeatures);
    }
    return rows;
  }
};

}  // namespace

std::vector<float> coverage(double start, double end, int count) {
  std::vector<float> shares(count);
  const float first = float(start * count), last = float(end * count);
  for (int cell = 0; cell < count; ++cell) {
    shares[cell] = std::max(std::min<float>(last, cell + 1) - std::max<float>(first, cell), 0.0f);
  }
  return shares;
}

VectorMap probe_cells(VectorMap map, std::vector<float>& storage) {
  const double scale = double(kMostCells) / std::max(shape_of(map).rows, map.columns);
  Grid<float> cells{nullptr, map.rows, map.columns, map.channels};
  if (scale >= 1) {
    storage.assign(map.data, map.data + map.size());
    cells.data = storage.data();
  } else {
    const auto fewer = [&](int count) { return std::max(1, int(std::nearbyint(scale * count))); };
    cells = {nullptr, fewer(map.rows), fewer(map.columns), map.channels};
    storage.assign(cells.size(), 0);
    cells.data = storage.data();
    const double width = 1.0 / cells.columns, height = 1.0 / cells.rows;
    for (int row = 0; row < cells.rows; ++row) {
      for (int column = 0; column < cells.columns; ++column) {
        const RealBox cell{column * width, row * height, (column + 1) * width, (row + 1) * height};
        Cover(cell, kBox, kBox, map.rows, map.columns).for_each([&](int y, int x, float share) {
          Vector(cells.at(row, column), map.channels) +=
              share * ConstVector(map.at(y, x), map.channels);
        });
      }
    }
  }
  to_unit_vectors({cells.data, int(cells.cells()), cells.channels}, false);
  return {cells.data, cells.rows, cells.columns, cells.channels};
}

// The probe's last row is the constant's.
Measure heat_measure(const Record& cue) {
  const Grid<const float> probe = cue.array("probe");
  require(probe.rows > 1 && probe.channels == 1, kDamaged);
  const int dimension = probe.rows - 1;
  return {Measure::kVectors, Heat{Panels({probe.data, dimension, probe.columns}),
                                  {probe.row(dimension), 1, probe.columns}}};
}

}  // namespace ctxdet
