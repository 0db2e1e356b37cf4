// NumPy arrays as the core's views.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <limits>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "ctxdet/detection.h"
#include "ctxdet/grid.h"

namespace py = pybind11;
using namespace py::literals;

namespace ctxdet::bindings {

// An argument of any other layout, alignment or type arrives as a copy.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast |
                                 py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

// No call makes an array of more numbers than this.
inline constexpr double kMaxOutput = 4e9;

template <class T>
Grid<const T> grid_of(const Array<T>& array, int least_axes = 2, int most_axes = 2) {
  if (array.ndim() < least_axes || array.ndim() > most_axes) {
    throw py::value_error("expected a " + std::to_string(least_axes) + "-D array, not a " +
                          std::to_string(array.ndim()) + "-D one");
  }
  int shape[] = {1, 1, 1};
  for (int axis = 0; axis < array.ndim(); ++axis) {
    if (array.shape(axis) > 200'000'000) throw py::value_error("an array's axis is too long");
    shape[axis] = int(array.shape(axis));
  }
  return {array.data(), shape[0], shape[1], shape[2]};
}

template <class T>
std::span<const BasicBox<T>> boxes_of(const Array<T>& array) {
  const auto grid = grid_of(array);
  if (grid.columns != 4) throw py::value_error("boxes must have shape (n, 4)");
  return {reinterpret_cast<const BasicBox<T>*>(grid.data), std::size_t(grid.rows)};
}

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  const auto grid = grid_of(array, 1, 1);
  return {grid.data, grid.size()};
}

// One member of each item.
template <class Item, class T>
Array<T> column_of(const std::vector<Item>& items, T Item::* member) {
  Array<T> column(std::ssize(items));
  std::ranges::transform(items, column.mutable_data(), member);
  return column;
}

// The `box` of each item, as (n, 4).
template <class Item>
auto box_column_of(const std::vector<Item>& items) {
  using ItemBox = decltype(Item::box);
  Array<decltype(ItemBox::x0)> column({std::ssize(items), py::ssize_t(4)});
  std::ranges::transform(items, reinterpret_cast<ItemBox*>(column.mutable_data()), &Item::box);
  return column;
}

template <class Values>
auto array_of(const Values& values) {
  return Array<typename Values::value_type>(std::ssize(values), values.data());
}

inline Array<double> array_of(std::span<const RealBox> boxes) {
  return Array<double>({std::ssize(boxes), py::ssize_t(4)},
                       reinterpret_cast<const double*>(boxes.data()));
}

// Boxes, scores and labels.
using Columns = std::tuple<Array<double>, Array<double>, Array<int>>;

inline std::vector<Detection> detections_of(const Array<double>& xyxy, const Array<double>& given,
                                            std::span<const int> labels) {
  const auto boxes = boxes_of(xyxy);
  const auto scores = span_of(given);
  if (scores.size() != boxes.size() || labels.size() != boxes.size()) {
    throw py::value_error("each box needs a score and a label");
  }
  std::vector<Detection> found(boxes.size());
  for (std::size_t i = 0; i < found.size(); ++i) found[i] = {boxes[i], scores[i], labels[i]};
  return found;
}

inline std::vector<Detection> detections_of(const Columns& columns) {
  const auto& [xyxy, scores, labels] = columns;
  return detections_of(xyxy, scores, span_of(labels));
}

inline py::tuple columns_of(const std::vector<Detection>& found) {
  return py::make_tuple(box_column_of(found), column_of(found, &Detection::score),
                        column_of(found, &Detection::label));
}

template <class Work>
auto without_gil(Work work) {
  const py::gil_scoped_release released;
  return work();
}

// A new array, filled by `fill(data)` without the GIL.
template <class T, class Fill>
Array<T> computed(std::vector<py::ssize_t> shape, Fill fill) {
  double size = 1;
  for (const py::ssize_t length : shape) size *= length;
  if (size > kMaxOutput)
    throw py::value_error("the result would hold more than 4,000,000,000 numbers");
  Array<T> result(std::move(shape));
  T* data = result.mutable_data();
  without_gil([&] { fill(data); });
  return result;
}

// Lets Ctrl-C end a long call that runs without the GIL.
inline void check_signals() {
  const py::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_boxes(py::module_& module);
void bind_checks(py::module_& module);
void bind_cues(py::module_& module);
void bind_hog(py::module_& module);
void bind_learn(py::module_& module);
void bind_models(py::module_& module);
void bind_pooling(py::module_& module);
void bind_search(py::module_& module);
void bind_search_grid(py::module_& module);
void bind_stage(py::module_& module);
void bind_words(py::module_& module);

}  // namespace ctxdet::bindings
