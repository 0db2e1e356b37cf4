#include "arrays.h"
#include "ctxdet/chi2.h"
#include "ctxdet/logistic.h"
#include "learn/forest.h"
#include "learn/working_sets.h"
#include "simd/forest.h"

namespace ctxdet::bindings {

void bind_learn(py::module_& module) {
  module.attr("TREE_DEPTH") = kTreeDepth;
  module.def("forest_sums", [](const Array<float>& columns, const Array<float>& thresholds,
                               const Array<float>& values, const Array<float>& rows) {
    const Forest forest(grid_of(columns), grid_of(thresholds), grid_of(values));
    const auto grid = grid_of(rows);
    return computed<double>({grid.rows}, [&](double* out) { forest.evaluate(grid, out); });
  });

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

  module.def("chi2_distances",
             [](const Array<float>& first, const Array<float>& second, int threads) {
               const auto x = grid_of(first), y = grid_of(second);
               return computed<float>({x.rows, y.rows}, [&](float* out) {
                 chi2_distances(x, y, out, threads, check_signals);
               });
             });

  py::class_<WorkingSets>(module, "WorkingSets")
      .def(py::init([](const Array<float>& kernel, const Array<double>& linear,
                       const Array<int>& signs, double total, int size) {
             return WorkingSets(grid_of(kernel), span_of(linear), span_of(signs), total, size);
           }),
           "kernel"_a.noconvert(), "linear"_a, "signs"_a, "total"_a, "size"_a,
           py::keep_alive<1, 2>())
      .def_property_readonly("amounts",
                             [](const WorkingSets& sets) { return array_of(sets.amounts()); })
      .def_property_readonly("levels", &WorkingSets::levels)
      .def_property_readonly("violation", &WorkingSets::violation)
      .def("next",
           [](WorkingSets& sets) {
             const auto [p, q, a, lower, upper] = without_gil([&] { return sets.next(); });
             return py::dict("Px"_a = array_of(p), "q"_a = array_of(q), "Ax"_a = array_of(a),
                             "l"_a = array_of(lower), "u"_a = array_of(upper));
           })
      .def("step", [](WorkingSets& sets, const Array<double>& x, const Array<double>& y) {
        const auto solution = span_of(x), multipliers = span_of(y);
        return without_gil([&] { return sets.step(solution, multipliers); });
      });

  module.def(
      "exponentiate",
      [](Array<float> distances, float width) {
        const std::span values(distances.mutable_data(), std::size_t(distances.size()));
        const py::gil_scoped_release released;
        exponentiate(values, width);
      },
      "distances"_a.noconvert(), "width"_a);
}

}  // namespace ctxdet::bindings
