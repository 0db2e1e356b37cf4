#include "ctxdet/search_grid.h"

#include <algorithm>

#include "held_map.h"

namespace ctxdet::bindings {
namespace {

struct HeldGrid {
  HeldMap held;
  SearchGrid grid;

  HeldGrid(const py::object& values, std::optional<int> vocabulary, int side)
      : held(values, vocabulary), grid(held.map, side) {}
};

// As Python passes it: (average, share_scale, theta, pyramid).
using Layout = std::tuple<Array<float>, float, double, int>;

std::span<const float> flat(const Array<float>& array) {
  return {array.data(), std::size_t(array.size())};
}

JointLayout layout_of(const Layout& layout) {
  const auto& [average, share_scale, theta, pyramid] = layout;
  const JointLayout viewed{flat(average), share_scale, theta, pyramid};
  check(viewed);
  return viewed;
}

}  // namespace

void bind_search_grid(py::module_& module) {
  py::class_<HeldGrid>(module, "SearchGrid")
      .def(py::init<const py::object&, std::optional<int>, int>())
      .def_property_readonly("pool", [](const HeldGrid& self) { return self.grid.pool(); })
      .def_property_readonly("whole",
                             [](const HeldGrid& self) {
                               return Array<float>(self.grid.whole().size(),
                                                   self.grid.whole().data());
                             })
      .def("joint_features",
           [](const HeldGrid& self, const Layout& given, std::array<int, 4> box) {
             const JointLayout layout = layout_of(given);
             return computed<float>({layout.rows(), layout.columns()}, [&](float* out) {
               self.grid.joint_features(layout, {box[0], box[1], box[2], box[3]}, out);
             });
           })
      .def("joint_maps",
           [](const HeldGrid& self, const Layout& given, const Array<float>& weights) {
             const JointLayout layout = layout_of(given);
             return computed<float>(
                 {layout.rows(), self.grid.rows(), self.grid.columns()}, [&](float* out) {
                   const JointMaps maps = self.grid.joint_maps(layout, flat(weights));
                   std::copy(maps.values.begin(), maps.values.end(), out);
                 });
           })
      .def("best_box", [](const HeldGrid& self, const Layout& given, const Array<float>& weights,
                          const Array<double>& truths, double min_score) {
        const JointLayout layout = layout_of(given);
        const auto boxes = boxes_of(truths);
        const auto found = without_gil([&] {
          JointMaps maps = self.grid.joint_maps(layout, flat(weights));
          maps.score.truths.assign(boxes.begin(), boxes.end());
          Limits limits;
          limits.min_score = min_score;
          return best_boxes(maps.score, 1, 0, limits);
        });
        return py::make_tuple(box_column_of(found), column_of(found, &Found::score));
      });
}

}  // namespace ctxdet::bindings
