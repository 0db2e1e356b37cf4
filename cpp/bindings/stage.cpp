// The second stage and the rescorer. One call takes many images, so that threads seldom wait for
// the interpreter.
#include "labels.h"
#include "models/rescoring.h"
#include "records.h"

namespace ctxdet::bindings {
namespace {

// One image: see Python's `SecondStage.job`.
class Job {
 public:
  Job(const py::tuple& job, const LabelIndex& labels)
      : image(job[0], job[1], job[2]),
        detections_(detections_of(Array<double>(job[3]), Array<double>(job[4]), labels(job[5]))),
        describe_(job[7]) {
    if (job[6].is_none()) return;
    const Array<int> proposers(job[6]);
    std::ranges::copy(span_of(proposers), std::back_inserter(proposers_));
  }

  Proposals proposals() const { return {detections_, proposers_}; }

  OtherCues other_cues() {
    return [this](const CueInput& input, std::span<const int> rows) {
      const py::gil_scoped_acquire held;
      const auto& [boxes, labels, scores, logits] = input.candidates;
      described_ = describe_(array_of(rows), array_of(boxes), array_of(labels), array_of(scores),
                             array_of(logits))
                       .cast<NamedArrays>();
      return views_of(described_, 2, 2);
    };
  }

  HeldImage image;
  SecondStage::Result result;

 private:
  std::vector<Detection> detections_;
  std::vector<int> proposers_;
  py::object describe_;
  NamedArrays described_;
};

// For each job: the boxes, the scores, the confidences, and the labels of any added boxes.
template <class Run>
py::list run_jobs(const py::list& given, const LabelIndex& labels, Run run) {
  std::vector<Job> jobs;
  jobs.reserve(given.size());
  for (const py::handle job : given) jobs.emplace_back(job.cast<py::tuple>(), labels);
  without_gil([&] {
    for (Job& job : jobs) job.result = run(job);
  });
  py::list results;
  for (const Job& job : jobs) {
    const auto& [found, confidences] = job.result;
    py::list added;
    for (std::size_t i = job.proposals().detections.size(); i < found.size(); ++i) {
      added.append(found[i].label);
    }
    results.append(py::make_tuple(box_column_of(found), column_of(found, &Detection::score),
                                  array_of(confidences), added));
  }
  return results;
}

LabelIndex index_of(const SecondStage& stage) {
  return LabelIndex(py::cast(stage.classes()).cast<std::vector<std::u32string>>());
}

struct HeldStage {
  SecondStage stage;
  LabelIndex labels = index_of(stage);
};

struct HeldRescoring {
  Rescoring rescoring;
  LabelIndex labels = index_of(rescoring.stage());
};

}  // namespace

void bind_stage(py::module_& module) {
  module.def("canonical_order", [](const Columns& found, const Array<int>& proposers) {
    const Ordering order = canonical_order({detections_of(found), span_of(proposers)});
    return py::make_tuple(array_of(order.rows), array_of(order.places));
  });
  module.def("missed_boxes",
             [](const Columns& found, const Columns& opinion, double lowest, double step) {
               const Joining joining{lowest, step};
               return columns_of(joining.missed(detections_of(found), detections_of(opinion)));
             });

  py::class_<HeldStage>(module, "SecondStage")
      .def(py::init([](std::string_view json, const NamedArrays& arrays) {
        return HeldStage{from_record<SecondStage>(json, arrays)};
      }))
      .def("__call__", [](const HeldStage& held, const py::list& jobs, bool move, int threads) {
        return run_jobs(jobs, held.labels, [&](Job& job) {
          return held.stage.apply(job.image.context(), job.proposals(), move, job.other_cues(),
                                  threads);
        });
      });

  py::class_<HeldRescoring>(module, "Rescoring")
      .def(py::init([](std::string_view json, const NamedArrays& arrays) {
        return HeldRescoring{from_record<Rescoring>(json, arrays)};
      }))
      .def("__call__",
           [](const HeldRescoring& held, const py::list& jobs, bool move, bool add, int threads) {
             return run_jobs(jobs, held.labels, [&](Job& job) {
               return held.rescoring(job.image.context(), job.proposals(), {move, add},
                                     job.other_cues(), threads);
             });
           });

  // Python does not need this class. The tests compare it with Python's, and damage its input.
  py::class_<Rescorer>(module, "Rescorer")
      .def(py::init<std::string_view>())
      .def("classes", &Rescorer::classes)
      .def("rescore", [](const Rescorer& rescorer, const py::tuple& context, const Columns& found,
                         bool move, bool add) {
        const HeldImage held(context[0], context[1], context[2]);
        const ImageContext image = held.context();
        const auto candidates = detections_of(found);
        if (!image.map) return columns_of(rescorer.rescore(image.size, candidates, {move, add}));
        std::optional<std::span<const Detection>> opinion;
        if (!context[2].is_none()) opinion = image.opinion;
        return columns_of(
            rescorer.rescore(image.size, *image.map, opinion, candidates, {move, add}));
      });
}

}  // namespace ctxdet::bindings
