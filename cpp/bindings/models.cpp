#include "models/exact_search.h"
#include "records.h"

namespace ctxdet::bindings {
namespace {}  // namespace

void bind_models(py::module_& module) {
  module.attr("PROPOSAL_COUNT") = kProposalCount;
  module.attr("VOTING_IOU") = kVotingIou;

  py::class_<ScoreHead>(module, "ScoreHead")
      .def(py::init(&from_record<ScoreHead>))
      .def("__call__", [](const ScoreHead& head, const NamedArrays& arrays,
                          const Array<int>& labels, const Array<double>& priors, int threads) {
        const CueRows rows = views_of(arrays, 2, 2);
        const auto classes = span_of(labels);
        const auto values = span_of(priors);
        const auto scores = without_gil([&] { return head(rows, classes, values, threads); });
        py::dict parts;
        for (const auto& [cue, part] : scores.parts) parts[py::str(cue)] = array_of(part);
        return py::make_tuple(array_of(scores.margins), array_of(scores.confidences), parts);
      });

  py::class_<BoxHead>(module, "BoxHead")
      .def(py::init(&from_record<BoxHead>))
      .def("__call__", [](const BoxHead& head, const NamedArrays& arrays, const Array<int>& labels,
                          const Array<double>& sizes, const Array<double>& xyxy) {
        const CueRows rows = views_of(arrays, 2, 2);
        const auto classes = span_of(labels);
        const auto boxes = boxes_of(xyxy);
        const auto by_box = grid_of(sizes);
        return computed<double>({xyxy.shape(0), 4}, [&](double* out) {
          const std::span moved(reinterpret_cast<RealBox*>(out), boxes.size());
          std::ranges::copy(boxes, moved.begin());
          head(rows, classes, by_box, moved);
        });
      });

  py::class_<ExactSearch>(module, "ExactSearch")
      .def(py::init(&from_record<ExactSearch>))
      .def("propose", [](const ExactSearch& search, const py::object& values, WordCount vocabulary,
                         Pair size, const std::vector<int>& labels, int count) {
        const HeldMap held(values, vocabulary);
        return columns_of(
            without_gil([&] { return search.propose(held.map, size[0], size[1], labels, count); }));
      });

  // Python does not need this class. The tests compare it with Python's, and damage its input.
  py::class_<Localizer>(module, "Localizer")
      .def(py::init<std::string_view>())
      .def("detect", [](const Localizer& localizer, const py::object& values, WordCount vocabulary,
                        Pair size) {
        const HeldMap held(values, vocabulary);
        return columns_of(
            without_gil([&] { return localizer.detect(held.map, size[0], size[1]); }));
      });
}

}  // namespace ctxdet::bindings
