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

  template <class T>
  Grid<const T> keep(py::handle values) {
    const Array<T> array(py::reinterpret_borrow<py::object>(values));
    kept_.push_back(array);
    return grid_of(array);
  }

 private:
  std::vector<py::object> kept_;
};

// What the search is asked, with Python's defaults.
struct Query {
  ScoreMaps maps;
  Score score;
  Limits limits;
  Effort effort{.poll = check_signals};

  // `value` is as Python's `_CONVERTERS` give it.
  void set(std::string_view option, py::handle value) {
    if (option == "threshold") {
      score.threshold = value.cast<double>();
    } else if (option == "context") {
      score.context = maps.view(value);
    } else if (option == "pyramid") {
      using Levels = std::vector<std::pair<int, std::vector<py::object>>>;
      for (const auto& [n, parts] : value.cast<Levels>()) {
        PyramidLevel& level = score.pyramid.emplace_back(PyramidLevel{n, {}});
        for (const py::object& part : parts) level.maps.push_back(maps.view(part));
      }
    } else if (option == "truths") {
      const auto truths = value.cast<Array<double>>();
      std::ranges::copy(boxes_of(truths), std::back_inserter(score.truths));
    } else if (option == "loss_weight") {
      score.loss_weight = value.cast<double>();
    } else if (option == "min_size") {
      std::tie(limits.min_width, limits.min_height) = value.cast<std::pair<int, int>>();
    } else if (option == "max_size") {
      std::tie(limits.max_width, limits.max_height) = value.cast<std::pair<int, int>>();
    } else if (option == "aspect") {
      std::tie(limits.min_aspect, limits.max_aspect) = value.cast<std::pair<double, double>>();
    } else if (option == "mask") {
      limits.mask = maps.keep<bool>(value);
    } else if (option == "min_score") {
      limits.min_score = value.cast<double>();
    } else if (option == "bound") {
      effort.bound = value.cast<std::string>() == "paper" ? Bound::paper : Bound::strips;
    } else if (option == "budget") {
      effort.seconds = value.cast<double>();
    } else if (option == "max_splits") {
      effort.splits = value.cast<std::int64_t>();
    } else {
      throw py::type_error("unknown option");
    }
  }
};

// Only the options that were given are passed: on a small map, all would outlast the search.
py::list search(py::handle inside, double theta, int count, double max_iou,
                const py::dict& options) {
  Query query;
  query.score.inside = query.maps.view(inside);
  query.score.theta = theta;
  for (const auto& [option, value] : options) query.set(option.cast<std::string_view>(), value);
  py::list results;
  for (const Found& found : without_gil(
           [&] { return best_boxes(query.score, count, max_iou, query.limits, query.effort); })) {
    const auto [x0, y0, x1, y1] = found.box;
    results.append(
        py::make_tuple(py::make_tuple(x0, y0, x1, y1), found.score, found.gap, found.splits));
  }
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

}  // namespace

void bind_search(py::module_& module) {
  module.attr("MAX_MAP_SIDE") = kMaxMapSide;
  module.attr("MAX_MAP_CELLS") = kMaxMapCells;
  module.def("search", search);
  module.def("any_negative",
             [](py::handle values) { return any_negative(ScoreMaps().view(values)); });
}

}  // namespace ctxdet::bindings
