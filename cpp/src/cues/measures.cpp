#include "cues/measures.h"

#include <algorithm>

#include "ctxdet/cells.h"
#include "ctxdet/geometry.h"
#include "ctxdet/polar.h"
#include "ctxdet/regions.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

Rows geometry(const CueInput& input) {
  Rows rows(input.size(), kGeometryFeatures);
  const auto [width, height] = input.image.size;
  geometry_features(input.candidates.boxes, width, height, rows.data());
  return rows;
}

Rows size(const CueInput& input) {
  Rows rows(input.size(), kSizeFeatures);
  const auto [width, height] = input.image.size;
  size_features(input.candidates.boxes, input.candidates.logits, width, height, rows.data());
  return rows;
}

Rows overlap(const CueInput& input) {
  Rows rows(input.size(), kOverlapFeatures);
  overlap_features(input.candidates, input.image.size.width, input.image.size.height, rows.data());
  return rows;
}

Rows agreement(const CueInput& input) {
  Rows rows(input.size(), kAgreementFeatures);
  agreement_features(input.candidates, rows.data());
  return rows;
}

// Each label has a slot, and the rare classes share the last.
Measure by_class(const Record& cue, decltype(class_features)* features, int kinds) {
  const auto slots = cue.values<int>("slots");
  require(!slots.empty() && slots.back() >= 0 && slots.back() < std::ssize(slots), kDamaged);
  return {Measure::kBoxes, [=](const CueInput& input) {
            require(std::ssize(slots) == input.class_count + 1, kDamaged);
            std::vector<int> labels(input.size());
            std::ranges::transform(input.candidates.labels, labels.begin(),
                                   [&](int label) { return slots[label]; });
            Candidates candidates = input.candidates;
            candidates.labels = labels;
            Rows rows(input.size(), kinds * (slots.back() + 1));
            features(candidates, slots.back() + 1, rows.data());
            return rows;
          }};
}

std::vector<RealBox> boxes_on_map(const CueInput& input) {
  const double across = input.image.map_size.width / input.image.size.width;
  const double down = input.image.map_size.height / input.image.size.height;
  std::vector<RealBox> boxes;
  for (const auto& [x0, y0, x1, y1] : input.candidates.boxes) {
    boxes.push_back({x0 * across, y0 * down, x1 * across, y1 * down});
  }
  return boxes;
}

// A row holds some regions' vectors, and then further numbers.
Measure by_cells(decltype(window_features)* features, int regions, int further) {
  return {Measure::kMap, [=](const CueInput& input) {
            const auto [rows, columns, dimension] = shape_of(*input.image.map);
            const auto [width, height] = input.image.map_size;
            std::vector<Box> cells;
            for (const RealBox& box : boxes_on_map(input)) {
              cells.push_back(snap_to_cells(box, {columns, rows, width / columns, height / rows}));
            }
            Rows result(input.size(), regions * dimension + further);
            features(*input.image.map, cells, result.data());
            return result;
          }};
}

Measure whole_image(bool unit_length) {
  return {Measure::kMap, [=](const CueInput& input) {
            Rows row(1, shape_of(*input.image.map).dimension);
            image_features(*input.image.map, unit_length, row.data());
            return row;
          }};
}

// Unless it is the paper's descriptor, the bins are unit vectors, and the box's is left out: that
// has a cue of its own.
Measure polar(const Record& cue) {
  const PolarLayout layout{cue.value<int>("directions"), cue.values<double>("radii")};
  check(layout);
  return {Measure::kMap, [layout, is_papers = cue.has("paper")](const CueInput& input) {
            const FeatureMap& map = *input.image.map;
            const std::size_t dimension = shape_of(map).dimension;
            const auto [width, height] = input.image.map_size;
            Rows rows(input.size(), layout.bins() * dimension);
            polar_descriptors(map, width, height, boxes_on_map(input), layout, rows.data());
            if (is_papers) return rows;
            const std::size_t whole = rows.length, around = whole - dimension;
            for (std::size_t i = 1; i < input.size(); ++i) {
              std::copy_n(rows.data() + i * whole, around, rows.data() + i * around);
            }
            rows.length = int(around);
            rows.values.resize(input.size() * around);
            to_unit_vectors({rows.data(), rows.count * (layout.bins() - 1), int(dimension)},
                            std::holds_alternative<WordMap>(map));
            return rows;
          }};
}

}  // namespace

Rows::Rows(std::size_t row_count, std::size_t row_length)
    : count(int(row_count)), length(int(row_length)) {
  require(row_length <= 1e9 && double(row_count) * row_length <= 4e9,
          "a cue's rows would hold more than 4,000,000,000 numbers");
  values.resize(row_count * row_length);
}

std::optional<Measure> measure_of(const Record& cue) {
  const auto name = cue.value<std::string>("name");
  if (name == "geometry") return Measure{Measure::kBoxes, geometry};
  if (name == "size") return Measure{Measure::kBoxes, size};
  if (name == "overlap") return Measure{Measure::kBoxes, overlap};
  if (name == "agreement") return Measure{Measure::kBoxes, agreement};
  if (name == "classes") return by_class(cue, class_features, 2);
  if (name == "relations") return by_class(cue, relation_features, 3);
  if (name == "typicality") return typicality_measure(cue);
  if (name == "votes") return votes_measure(cue);
  if (name == "window") return by_cells(window_features, kWindowRegions, 0);
  if (name == "edges") return by_cells(edge_features, kEdgeRegions, 0);
  if (name == "shape") return by_cells(shape_features, 0, kShapeFeatures);
  if (name == "image") return whole_image(cue.value<bool>("unit_length"));
  if (name == "polar") return polar(cue);
  if (name == "heat") return heat_measure(cue);
  if (name == "opinion") return Measure{Measure::kVectors, opinion_rows};
  return {};
}

}  // namespace ctxdet
