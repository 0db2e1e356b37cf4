#include "arrays.h"
#include "ctxdet/gaussian.h"
#include "ctxdet/logistic.h"
#include "ctxdet/overlap.h"

namespace ctxdet::bindings {

void bind_rescoring(py::module_& module) {
  module.def("overlap_features", [](const Array<double>& xyxy, const Array<int>& labels,
                                    const Array<double>& beliefs, const Array<double>& odds,
                                    std::array<double, 2> size) {
    const Candidates all{boxes_of(xyxy), span_of(labels), span_of(beliefs), span_of(odds)};
    return computed<float>({xyxy.shape(0), kOverlapFeatures},
                           [&](float* out) { overlap_features(all, size[0], size[1], out); });
  });

  const auto by_class = [](auto* features, int kinds) {
    return [=](const Array<double>& xyxy, const Array<int>& labels, const Array<double>& beliefs,
               const Array<double>& odds, int classes) {
      const Candidates all{boxes_of(xyxy), span_of(labels), span_of(beliefs), span_of(odds)};
      if (classes < 1 || classes > 1'000'000) {
        throw py::value_error("there must be 1 to 1,000,000 classes");
      }
      return computed<float>({xyxy.shape(0), kinds * classes},
                             [&](float* out) { features(all, classes, out); });
    };
  };
  module.def("class_features", by_class(class_features, 2));
  module.def("relation_features", by_class(relation_features, 3));

  module.def("logistic_loss", [](const Array<float>& features, const Array<double>& targets,
                                 const Array<double>& counts, const Array<double>& offsets,
                                 const Array<float>& weights, int threads) {
    const Examples examples{grid_of(features), span_of(targets), span_of(counts), span_of(offsets)};
    const auto vector = span_of(weights);
    double loss = 0;
    const auto gradient = computed<double>({weights.size()}, [&](double* out) {
      loss = logistic_loss(examples, vector, out, threads);
    });
    return py::make_tuple(loss, gradient);
  });

  py::class_<GaussianSums>(module, "GaussianSums")
      .def(py::init(
          [](const Array<float>& landmarks, float width, const Array<float>& coefficients) {
            return GaussianSums(grid_of(landmarks), width, grid_of(coefficients));
          }))
      .def("evaluate",
           [](const GaussianSums& sums, const Array<float>& rows, const Array<int>& functions) {
             const auto grid = grid_of(rows);
             const auto numbers = span_of(functions);
             return computed<double>({grid.rows},
                                     [&](double* out) { sums.evaluate(grid, numbers, out); });
           });
}

}  // namespace ctxdet::bindings
