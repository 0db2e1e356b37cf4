#include "arrays.h"
#include "ctxdet/cells.h"
#include "ctxdet/matching.h"
#include "ctxdet/suppression.h"
#include "labels.h"
#include "utils/require.h"

namespace ctxdet::bindings {
namespace {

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
  module.def("label_positions", [](const py::array& labels, std::vector<std::u32string> names) {
    return Array<std::int64_t>(array_of(LabelIndex(std::move(names))(labels)));
  });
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

  module.attr("OPINION_VOTING_IOU") = kOpinionVotingIou;
  module.def("suppress", [](const Array<double>& xyxy, const Array<double>& scores, double max_iou,
                            int max_count) {
    const auto boxes = boxes_of(xyxy);
    const auto values = span_of(scores);
    return column_of(without_gil([&] { return suppress(boxes, values, {max_iou, max_count}); }),
                     &Survivor::row);
  });
  module.def("suppress_by_class",
             [](const Columns& columns, const std::vector<double>& max_ious, double voting_iou) {
               const auto found = detections_of(columns);
               const auto settings = [&](int label) {
                 require(label >= 0 && label < std::ssize(max_ious), "each class needs an IoU");
                 return Suppression{.max_iou = max_ious[label], .voting_iou = voting_iou};
               };
               const auto kept = without_gil([&] { return suppress_by_class(found, settings); });
               return py::make_tuple(column_of(kept, &Survivor::row), box_column_of(kept));
             });
}

}  // namespace ctxdet::bindings
