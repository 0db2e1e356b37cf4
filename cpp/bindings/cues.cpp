#include "ctxdet/geometry.h"
#include "ctxdet/overlap.h"
#include "ctxdet/regions.h"
#include "held_map.h"

namespace ctxdet::bindings {

void bind_cues(py::module_& module) {
  using Size = std::array<double, 2>;
  module.def("geometry_features", [](const Array<double>& xyxy, Size size) {
    const auto boxes = boxes_of(xyxy);
    return computed<float>({xyxy.shape(0), kGeometryFeatures},
                           [&](float* out) { geometry_features(boxes, size[0], size[1], out); });
  });
  module.def("size_features",
             [](const Array<double>& xyxy, const Array<double>& logits, Size size) {
               const auto boxes = boxes_of(xyxy);
               const auto values = span_of(logits);
               return computed<float>({xyxy.shape(0), kSizeFeatures}, [&](float* out) {
                 size_features(boxes, values, size[0], size[1], out);
               });
             });

  module.def(
      "overlap_features", [](const Array<double>& xyxy, const Array<int>& labels,
                             const Array<double>& scores, const Array<double>& logits, Size size) {
        const Candidates all{boxes_of(xyxy), span_of(labels), span_of(scores), span_of(logits)};
        return computed<float>({xyxy.shape(0), kOverlapFeatures},
                               [&](float* out) { overlap_features(all, size[0], size[1], out); });
      });

  const auto by_candidate = [](auto* features, std::vector<py::ssize_t> row_shape) {
    return [=](const Array<double>& xyxy, const Array<int>& labels, const Array<double>& scores,
               const Array<double>& logits) {
      const Candidates all{boxes_of(xyxy), span_of(labels), span_of(scores), span_of(logits)};
      std::vector<py::ssize_t> shape{xyxy.shape(0)};
      std::ranges::copy(row_shape, std::back_inserter(shape));
      return computed<float>(shape, [&](float* out) { features(all, out); });
    };
  };
  module.def("agreement_features", by_candidate(agreement_features, {kAgreementFeatures}));
  module.def("edge_votes", by_candidate(edge_votes, {4, kVoteKinds}));

  const auto by_class = [](auto* features, int kinds) {
    return [=](const Array<double>& xyxy, const Array<int>& labels, const Array<double>& scores,
               const Array<double>& logits, int classes) {
      const Candidates all{boxes_of(xyxy), span_of(labels), span_of(scores), span_of(logits)};
      if (classes < 1 || classes > 1'000'000) {
        throw py::value_error("there must be 1 to 1,000,000 classes");
      }
      return computed<float>({xyxy.shape(0), kinds * classes},
                             [&](float* out) { features(all, classes, out); });
    };
  };
  module.def("class_features", by_class(class_features, 2));
  module.def("relation_features", by_class(relation_features, 3));

  using Vocabulary = std::optional<int>;
  const auto by_box = [](auto* features, int regions, int further) {
    return [=](const py::object& values, Vocabulary vocabulary, const Array<int>& cells) {
      const HeldMap held(values, vocabulary);
      const auto boxes = boxes_of(cells);
      return computed<float>({cells.shape(0), regions * shape_of(held.map).dimension + further},
                             [&](float* out) { features(held.map, boxes, out); });
    };
  };
  module.def("window_features", by_box(window_features, kWindowRegions, 0));
  module.def("edge_features", by_box(edge_features, kEdgeRegions, 0));
  module.def("shape_features", by_box(shape_features, 0, kShapeFeatures));

  module.def("image_features", [](const py::object& values, Vocabulary vocabulary, bool unit) {
    const HeldMap held(values, vocabulary);
    return computed<float>({1, shape_of(held.map).dimension},
                           [&](float* out) { image_features(held.map, unit, out); });
  });

  module.def("unit_vectors", [](const Array<float>& sums, bool histograms) {
    const auto grid = grid_of(sums);
    return computed<float>({grid.rows, grid.columns}, [&](float* out) {
      std::copy_n(grid.data, grid.size(), out);
      to_unit_vectors({out, grid.rows, grid.columns}, histograms);
    });
  });
}

}  // namespace ctxdet::bindings
