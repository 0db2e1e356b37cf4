#include "ctxdet/pooling.h"

#include "ctxdet/polar.h"
#include "held_map.h"

namespace ctxdet::bindings {

void bind_pooling(py::module_& module) {
  py::class_<IntegralHistogram>(module, "IntegralHistogram")
      .def(py::init([](const py::object& values, WordCount vocabulary) {
        const HeldMap held(values, vocabulary);
        const py::gil_scoped_release released;
        return IntegralHistogram(held.map);
      }))
      .def("sums", [](const IntegralHistogram& table, const Array<int>& cells) {
        const auto boxes = boxes_of(cells);
        return computed<float>({cells.shape(0), table.dimension()},
                               [&](float* out) { table.sums(boxes, out); });
      });

  module.def("box_sums",
             [](const py::object& values, WordCount vocabulary, const Array<int>& cells) {
               const HeldMap held(values, vocabulary);
               const auto boxes = boxes_of(cells);
               return computed<float>({cells.shape(0), shape_of(held.map).dimension},
                                      [&](float* out) { box_sums(held.map, boxes, out); });
             });

  module.def("score_maps", [](const py::object& values, WordCount vocabulary,
                              const Array<float>& weights, int pool) {
    const HeldMap held(values, vocabulary);
    const MapShape shape = shape_of(held.map);
    const auto rows = grid_of(weights);
    if (pool < 1) throw py::value_error("pool must be at least 1");
    return computed<float>({rows.rows, (shape.rows - 1) / pool + 1, (shape.columns - 1) / pool + 1},
                           [&](float* out) { score_maps(held.map, rows, pool, out); });
  });

  module.def("polar_descriptors",
             [](const py::object& values, WordCount vocabulary, std::array<double, 2> image_size,
                const Array<double>& xyxy, int directions, std::vector<double> radii) {
               const HeldMap held(values, vocabulary);
               const auto boxes = boxes_of(xyxy);
               const PolarLayout layout{directions, std::move(radii)};
               check(layout);
               return computed<float>(
                   {xyxy.shape(0), layout.bins(), shape_of(held.map).dimension}, [&](float* out) {
                     polar_descriptors(held.map, image_size[0], image_size[1], boxes, layout, out);
                   });
             });
}

}  // namespace ctxdet::bindings
