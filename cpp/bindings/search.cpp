#include "ctxdet/search.h"

#include <algorithm>

#include "arrays.h"

namespace ctxdet::bindings {
namespace {

// Views of score maps, which keep alive any copy that they needed.
class ScoreMaps {
 public:
  ScoreMap view(py::handle values) {
    if (py::array_t<float>::check_(values)) return keep<float>(values);
    return keep<double>(values);
  }

 private:
  template <class T>
  Grid<const T> keep(py::handle values) {
    const Array<T> array(py::reinterpret_borrow<py::object>(values));
    kept_.push_back(array);
    return grid_of(array);
  }

  std::vector<py::object> kept_;
};

py::list search(py::handle inside, py::handle context, double theta,
                const std::vector<std::pair<int, std::vector<py::object>>>& pyramid,
                const std::optional<Array<double>>& truths, double loss_weight,
                std::array<int, 4> sizes, std::array<double, 2> aspect,
                const std::optional<Array<bool>>& mask, double min_score, bool paper_bound,
                double seconds, std::int64_t splits, int count, double max_iou) {
  ScoreMaps maps;
  Score score{maps.view(inside), std::nullopt, theta, {}, {}, loss_weight};
  if (!context.is_none()) score.context = maps.view(context);
  for (const auto& [n, parts] : pyramid) {
    PyramidLevel& level = score.pyramid.emplace_back(PyramidLevel{n, {}});
    for (const py::object& part : parts) level.maps.push_back(maps.view(part));
  }
  if (truths) {
    const auto boxes = boxes_of(*truths);
    score.truths.assign(boxes.begin(), boxes.end());
  }
  Limits limits{sizes[0],  sizes[1],  sizes[2],     sizes[3],
                aspect[0], aspect[1], std::nullopt, min_score};
  if (mask) limits.mask = grid_of(*mask);
  const Effort effort{paper_bound ? Bound::paper : Bound::strips, seconds, splits, check_signals};

  const auto boxes = without_gil([&] { return best_boxes(score, count, max_iou, limits, effort); });
  py::list results;
  for (const auto& [box, value, gap, split_count] : boxes) {
    results.append(
        py::make_tuple(py::make_tuple(box.x0, box.y0, box.x1, box.y1), value, gap, split_count));
  }
  return results;
}

// Unlike NumPy's reductions, this stops at the first one.
bool any_negative(py::handle values) {
  ScoreMaps maps;
  return std::visit(
      [](const auto& map) {
        return std::any_of(map.data, map.data + map.size(), [](auto value) { return value < 0; });
      },
      maps.view(values));
}

}  // namespace

void bind_search(py::module_& module) {
  module.attr("MAX_MAP_SIDE") = kMaxMapSide;
  module.attr("MAX_MAP_CELLS") = kMaxMapCells;
  module.def("search", search);
  module.def("any_negative", any_negative);
}

}  // namespace ctxdet::bindings
