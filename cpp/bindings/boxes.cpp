#include <string_view>
#include <unordered_map>

#include "arrays.h"
#include "ctxdet/cells.h"
#include "ctxdet/matching.h"
#include "ctxdet/suppression.h"

namespace ctxdet::bindings {
namespace {

// Each string's position among `names`, or -1. NumPy's own searches of strings are far slower.
Array<std::int64_t> label_positions(const py::array& given,
                                    const std::vector<std::u32string>& names) {
  constexpr int kLayout = int(py::array::c_style) | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  const bool text_already = given.dtype().kind() == 'U' && given.dtype().byteorder() == '=';
  const py::array labels =
      py::array::ensure(text_already ? py::object(given) : given.attr("astype")("=U"), kLayout);
  if (!labels || labels.ndim() != 1 || labels.dtype().byteorder() != '=') {
    throw py::value_error("labels must be a 1-D array of strings");
  }
  std::unordered_map<std::u32string_view, std::int64_t> positions;
  for (std::size_t i = 0; i < names.size(); ++i) positions[names[i]] = i;
  const auto* text = static_cast<const char32_t*>(labels.data());
  const py::ssize_t count = labels.size(), width = labels.itemsize() / sizeof(char32_t);
  return computed<std::int64_t>({count}, [&](std::int64_t* out) {
    for (py::ssize_t i = 0; i < count; ++i, text += width) {
      if (i > 0 && std::equal(text, text + width, text - width)) {
        out[i] = out[i - 1];
        continue;
      }
      const std::u32string_view padded(text, width);
      const auto found = positions.find(padded.substr(0, padded.find_last_not_of(U'\0') + 1));
      out[i] = found == positions.end() ? -1 : found->second;
    }
  });
}

// The boxes of cells that `convert` makes of these.
template <class T, class Convert>
Array<int> converted(const Array<T>& given, Convert convert) {
  const auto boxes = boxes_of(given);
  return computed<int>({given.shape(0), 4}, [&](int* out) {
    std::ranges::transform(boxes, reinterpret_cast<Box*>(out), convert);
  });
}

}  // namespace

void bind_boxes(py::module_& module) {
  module.def("label_positions", label_positions);
  using Extent = std::array<int, 2>;
  module.def("snap_to_cells",
             [](const Array<double>& xyxy, Extent extent, std::array<double, 2> cell) {
               const CellGrid grid{extent[0], extent[1], cell[0], cell[1]};
               return converted(xyxy, [&](const RealBox& box) { return snap_to_cells(box, grid); });
             });
  module.def("ring_bounds", [](const Array<int>& cells, double theta, Extent extent) {
    const CellGrid grid{extent[0], extent[1]};
    return converted(cells, [&](const Box& box) { return ring_bounds(box, theta, grid); });
  });

  using Table = std::tuple<Array<double>, Array<std::int64_t>, Array<std::int64_t>>;
  module.def("match_boxes", [](const Table& found, const Table& wanted, const Array<bool>& crowd) {
    const auto view = [](const Table& table) {
      const auto& [xyxy, images, labels] = table;
      return BoxTable{boxes_of(xyxy), span_of(images), span_of(labels)};
    };
    const BoxTable boxes = view(found), truths = view(wanted);
    const auto is_crowd = span_of(crowd);
    const py::ssize_t count = std::ssize(boxes.boxes);
    Array<std::int64_t> nearest(count), any_nearest(count);
    Array<double> ious(count), any_ious(count), shares(count);
    const Matches matches{{nearest.mutable_data(), ious.mutable_data()},
                          {any_nearest.mutable_data(), any_ious.mutable_data()},
                          shares.mutable_data()};
    without_gil([&] { match_boxes(boxes, truths, is_crowd, matches); });
    return py::make_tuple(nearest, ious, any_nearest, any_ious, shares);
  });

  module.def("suppress", [](const Array<double>& xyxy, const Array<double>& scores, double max_iou,
                            int max_count, double voting_iou) {
    const auto boxes = boxes_of(xyxy);
    const auto values = span_of(scores);
    const auto kept =
        without_gil([&] { return suppress(boxes, values, {max_iou, max_count, voting_iou}); });
    return py::make_tuple(column_of(kept, &Survivor::row), box_column_of(kept));
  });
}

}  // namespace ctxdet::bindings
