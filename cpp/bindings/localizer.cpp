#include "ctxdet/localizer.h"

#include <algorithm>
#include <utility>

#include "ctxdet/scene.h"
#include "held_map.h"

namespace ctxdet::bindings {
namespace {

struct HeldScene {
  HeldMap held;
  Scene scene;

  HeldScene(const py::object& values, std::optional<int> vocabulary)
      : held(values, vocabulary), scene(held.map) {}
};

// As Python passes it: (average, share_scale, theta, pyramid).
using Layout = std::tuple<Array<float>, float, double, int>;

std::span<const float> span_of(const Array<float>& array) {
  return {array.data(), std::size_t(array.size())};
}

JointLayout layout_of(const Layout& layout) {
  const auto& [average, share_scale, theta, pyramid] = layout;
  if (pyramid < 1 || pyramid > 8) throw py::value_error("pyramid must be 1 to 8");
  return {span_of(average), share_scale, theta, pyramid};
}

// Rows of (x0, y0, x1, y1, score).
template <class Scored>
Array<double> rows_of(const std::vector<Scored>& results) {
  Array<double> rows({py::ssize_t(results.size()), py::ssize_t(5)});
  double* row = rows.mutable_data();
  for (const Scored& one : results) {
    for (const double value :
         {1.0 * one.box.x0, 1.0 * one.box.y0, 1.0 * one.box.x1, 1.0 * one.box.y1, one.score}) {
      *row++ = value;
    }
  }
  return rows;
}

}  // namespace

void bind_localizer(py::module_& module) {
  py::class_<HeldScene>(module, "Scene")
      .def(py::init<const py::object&, std::optional<int>>())
      .def_property_readonly("pool", [](const HeldScene& self) { return self.scene.pool(); })
      .def_property_readonly("whole",
                             [](const HeldScene& self) {
                               return Array<float>(self.scene.whole().size(),
                                                   self.scene.whole().data());
                             })
      .def("joint_features",
           [](const HeldScene& self, const Layout& given, std::array<int, 4> box) {
             const JointLayout layout = layout_of(given);
             return computed<float>({layout.rows(), layout.columns()}, [&](float* out) {
               self.scene.joint_features(layout, {box[0], box[1], box[2], box[3]}, out);
             });
           })
      .def("joint_maps",
           [](const HeldScene& self, const Layout& given, const Array<float>& weights) {
             const JointLayout layout = layout_of(given);
             return computed<float>(
                 {layout.rows(), self.scene.grid_rows(), self.scene.grid_columns()},
                 [&](float* out) {
                   const JointMaps maps = self.scene.joint_maps(layout, span_of(weights));
                   std::copy(maps.values.begin(), maps.values.end(), out);
                 });
           })
      .def("best_box",
           [](const HeldScene& self, const Layout& given, const Array<float>& weights,
              const Array<double>& truths, double min_score) {
             const JointLayout layout = layout_of(given);
             const auto boxes = boxes_of(truths);
             return rows_of(without_gil([&] {
               JointMaps maps = self.scene.joint_maps(layout, span_of(weights));
               maps.score.truths.assign(boxes.begin(), boxes.end());
               Limits limits;
               limits.min_score = min_score;
               return best_boxes(maps.score, 1, 0, limits);
             }));
           })
      .def("candidates",
           [](const HeldScene& self, const Layout& given, const Array<float>& weights, int count) {
             const JointLayout layout = layout_of(given);
             return rows_of(without_gil([&] {
               return self.scene.candidates(self.scene.joint_maps(layout, span_of(weights)), count);
             }));
           })
      .def("close_features", [](const HeldScene& self, const Array<int>& cells) {
        const auto boxes = boxes_of(cells);
        return computed<float>({cells.shape(0), self.scene.close_size()}, [&](float* out) {
          for (const Box& box : boxes)
            self.scene.close_features(box, std::exchange(out, out + self.scene.close_size()));
        });
      });
  module.attr("CLOSE_REGIONS") =
      py::make_tuple(Scene::kInnerRegions, Scene::kRegions - Scene::kInnerRegions);

  py::class_<Localizer>(module, "Localizer")
      .def(py::init<std::string_view>())
      .def("detect", [](const Localizer& localizer, const py::object& values,
                        std::optional<int> vocabulary, std::array<double, 2> size) {
        const HeldMap held(values, vocabulary);
        const auto found =
            without_gil([&] { return localizer.detect(held.map, size[0], size[1]); });
        std::vector<int> labels;
        for (const Detection& one : found) labels.push_back(one.label);
        return py::make_tuple(rows_of(found), labels);
      });
}

}  // namespace ctxdet::bindings
