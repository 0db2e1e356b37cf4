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

py::tuple as_tuple(const Found& found) {
  const auto [x0, y0, x1, y1] = found.box;
  return py::make_tuple(py::make_tuple(x0, y0, x1, y1), found.score, found.gap, found.splits);
}

py::list search(py::handle inside, double threshold, py::handle context, double theta,
                const std::vector<std::pair<int, std::vector<py::object>>>& pyramid,
                const std::optional<Array<double>>& truths, double loss_weight,
                std::array<int, 4> sizes, std::array<double, 2> aspect,
                const std::optional<Array<bool>>& mask, double min_score, bool paper_bound,
                double seconds, std::int64_t splits, int count, double max_iou) {
  ScoreMaps maps;
  Score score{maps.view(inside), std::nullopt, theta, {}, {}, loss_weight, threshold};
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
  for (const Found& found : boxes) results.append(as_tuple(found));
  return results;
}

// Unlike NumPy's reductions, this stops at the first one.
bool any_negative(const ScoreMap& map) {
  return std::visit(
      [](const auto& grid) {
        return std::any_of(grid.data, grid.data + grid.size(),
                           [](auto value) { return value < 0; });
      },
      map);
}

template <class T>
std::optional<ScoreMap> as_it_is(py::handle values) {
  if (!Array<T>::check_(values)) return std::nullopt;
  const auto array = py::reinterpret_borrow<Array<T>>(values);
  const bool aligned = array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  if (array.ndim() != 2 || !aligned) return std::nullopt;
  return grid_of(array);
}

// The commonest call, with no conversions: on a small map they take longer than the search.
// None for any input that needs one, a warning or an error message.
py::object search_plain(py::handle inside, py::handle threshold) {
  auto map = as_it_is<double>(inside);
  if (!map) map = as_it_is<float>(inside);
  if (!map || !(threshold.is_none() ? any_negative(*map) : PyFloat_Check(threshold.ptr()))) {
    return py::none();
  }
  Score score;
  score.inside = *map;
  if (!threshold.is_none()) score.threshold = threshold.cast<double>();
  try {
    return as_tuple(*without_gil([&] { return best_box(score, {}, {.poll = check_signals}); }));
  } catch (const std::invalid_argument&) {
    return py::none();
  }
}

}  // namespace

void bind_search(py::module_& module) {
  module.attr("MAX_MAP_SIDE") = kMaxMapSide;
  module.attr("MAX_MAP_CELLS") = kMaxMapCells;
  module.def("search", search);
  module.def("search_plain", search_plain);
  module.def("any_negative",
             [](py::handle values) { return any_negative(ScoreMaps().view(values)); });
}

}  // namespace ctxdet::bindings
