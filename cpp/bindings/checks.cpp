// What Python's `BatchSummary` needs of each image, at a fraction of NumPy's overhead.
#include "data/areas.h"
#include "labels.h"

namespace ctxdet::bindings {
namespace {

// The lowest and the highest score, the farthest right and bottom edges, and the highest label.
// Other classes count as the highest.
py::tuple extremes(const LabelIndex& index, const Array<double>& xyxy, const Array<double>& scores,
                   const py::array& labels) {
  constexpr double kFar = std::numeric_limits<double>::infinity();
  double lowest = kFar, highest = -kFar, right = -kFar, bottom = -kFar;
  unsigned last = 0;
  for (const auto& [box, score, label] : detections_of(xyxy, scores, index(labels))) {
    lowest = std::min(lowest, score);
    highest = std::max(highest, score);
    right = std::max(right, box.x1);
    bottom = std::max(bottom, box.y1);
    last = std::max(last, unsigned(label));
  }
  return py::make_tuple(lowest, highest, right, bottom, last);
}

// For the `most` strongest down to a score, the highest IoU with a stronger one of their class.
Array<double> rival_ious(const LabelIndex& index, const Array<double>& xyxy,
                         const Array<double>& scores, const py::array& labels, double least_score,
                         std::size_t most) {
  auto found = detections_of(xyxy, scores, index(labels));
  std::erase_if(found, [&](const Detection& own) { return !(own.score >= least_score); });
  std::ranges::stable_sort(found, std::greater{}, &Detection::score);
  std::vector<double> ious(std::min(most, found.size()));
  for (std::size_t i = 0; i < ious.size(); ++i) {
    for (const Detection& rival : std::span(found).first(i)) {
      if (rival.label == found[i].label) ious[i] = std::max(ious[i], iou(rival.box, found[i].box));
    }
  }
  return array_of(ious);
}

}  // namespace

void bind_checks(py::module_& module) {
  py::class_<LabelIndex>(module, "LabelIndex")
      .def(py::init<std::vector<std::u32string>>())
      .def("extremes", extremes)
      .def("rival_ious", rival_ious);
}

}  // namespace ctxdet::bindings
