#include <numeric>

#include "cues/heat.h"
#include "models/second_stage.h"
#include "records.h"

namespace ctxdet::bindings {
namespace {

struct HeldMeasure {
  Record record;
  Measure measure;

  explicit HeldMeasure(const Record& cue) : record(cue) {
    const auto found = measure_of(cue);
    if (!found) throw py::value_error("no built-in cue has this name");
    measure = *found;
  }
};

Array<float> measured(const HeldMeasure& held, const py::tuple& context, const Array<double>& xyxy,
                      const Array<int>& labels, const Array<double>& scores,
                      const Array<double>& logits, const Array<int>& proposers, int class_count) {
  const HeldImage image(context[0], context[1], context[2]);
  const CueInput input{image.context(),
                       {boxes_of(xyxy), span_of(labels), span_of(scores), span_of(logits)},
                       span_of(proposers),
                       class_count};
  const auto is_label = [&](int label) { return label >= 0 && label <= class_count; };
  for (const py::ssize_t size : {labels.size(), scores.size(), logits.size(), proposers.size()}) {
    if (size != xyxy.shape(0)) throw py::value_error("the candidates' columns differ in length");
  }
  if (!std::ranges::all_of(input.candidates.labels, is_label) || class_count > 1'000'000) {
    throw py::value_error("labels must run from 0 to the number of classes");
  }
  if (!held.measure.accepts(input.image.map))
    throw py::value_error("this cue needs other features");
  const Rows rows = without_gil([&] { return held.measure.rows(input); });
  return Array<float>({rows.count, rows.length}, rows.values.data());
}

template <class Function>
Array<double> mapped(const Array<double>& values, Function function) {
  const auto given = span_of(values);
  return computed<double>({values.size()},
                          [&](double* out) { std::ranges::transform(given, out, function); });
}

}  // namespace

void bind_cues(py::module_& module) {
  module.attr("DENSE_HEAD") = kDenseHead;
  py::class_<HeldMeasure>(module, "Measure")
      .def(py::init(&from_record<HeldMeasure>))
      .def("__call__", measured);

  module.def("coverage", [](double start, double end, int count) {
    if (count < 1 || count > 100'000) throw py::value_error("there must be 1 to 100,000 cells");
    return array_of(coverage(start, end, count));
  });
  module.def("probe_cells", [](const Array<float>& values) {
    std::vector<float> storage;
    const auto map = grid_of(values, 3, 3);
    const VectorMap cells = without_gil([&] { return probe_cells(map, storage); });
    return Array<float>({cells.rows, cells.columns, cells.channels}, cells.data);
  });

  py::class_<Prior>(module, "Prior")
      .def(py::init<std::string_view, bool, double, double>())
      .def("__call__",
           [](const Prior& prior, const Array<double>& scores) {
             return mapped(scores,
                           [&](double score) { return prior(score, prior.standardised(score)); });
           })
      .def("log_odds",
           [](const Prior& prior, const Array<double>& scores) {
             return mapped(scores, [&](double score) { return prior.log_odds(score); });
           })
      .def("cue_columns", [](const Prior& prior, const Columns& found, int class_count) {
        const auto detections = detections_of(found);
        std::vector<int> rows(detections.size());
        std::iota(rows.begin(), rows.end(), 0);
        const CueColumns columns({detections}, rows, prior, class_count);
        return py::make_tuple(array_of(std::span<const RealBox>(columns.boxes)),
                              array_of(columns.labels), array_of(columns.scores),
                              array_of(columns.logits));
      });
  module.def("probabilities",
             [](const Array<double>& log_odds) { return mapped(log_odds, probability); });
}

}  // namespace ctxdet::bindings
