#include "models/second_stage.h"

#include <algorithm>
#include <cmath>

#include "utils/require.h"

namespace ctxdet {

CueColumns::CueColumns(const Proposals& proposals, std::span<const int> rows, const Prior& prior,
                       int class_count)
    : boxes(rows.size()),
      labels(rows.size()),
      proposers(rows.size()),
      scores(rows.size()),
      logits(rows.size()),
      priors(rows.size()),
      class_count_(class_count) {
  constexpr double kFarthest = 1e6;  // in pixels; keeps areas within single precision
  if (rows.size() > kMaxCandidates) {
    throw std::invalid_argument("an image has at most 20,000 candidates, not " +
                                std::to_string(rows.size()));
  }
  const auto near = [&](double edge) { return std::clamp(edge, -kFarthest, kFarthest); };
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto& [box, score, label] = proposals.detections[rows[i]];
    require(box.x0 <= box.x1 && box.y0 <= box.y1, "a box ends before it starts");
    boxes[i] = {near(box.x0), near(box.y0), near(box.x1), near(box.y1)};
    labels[i] = label >= 0 && label < class_count ? label : class_count;
    proposers[i] = proposals.proposer(rows[i]);
    logits[i] = prior.standardised(score);
    scores[i] = prior.from_zero_to_one(score, logits[i]);
    priors[i] = prior(score, logits[i]);
  }
}

SecondStage::SecondStage(const Record& record)
    : classes_(record.values<std::string>("classes")),
      prior_(record.part("prior")),
      score_head_(record.part("score_head")),
      scores_moved_boxes_(record.value<bool>("scores_moved_boxes")) {
  if (record.has("dimension")) dimension_ = record.value<int>("dimension");
  if (record.has("box_head")) box_head_.emplace(record.part("box_head"));
  for (const Record& cue : record.parts("cues")) {
    if (auto measure = measure_of(cue)) {
      cues_.emplace_back(cue, std::move(*measure));
    } else {
      other_cues_.push_back(cue.value<std::string>("name"));
    }
  }
}

bool SecondStage::reads_map() const {
  return std::ranges::any_of(cues_, [](const Cue& cue) { return !cue.accepts(nullptr); });
}

void SecondStage::require_every_cue() const {
  if (other_cues_.empty()) return;
  throw std::invalid_argument("the cue '" + other_cues_[0] + "' runs only in Python");
}

SecondStage::Result SecondStage::apply(const ImageContext& image, const Proposals& proposals,
                                       bool move, const OtherCues& other_cues, int threads) const {
  const double size[] = {image.size.width, image.size.height};
  require(size[0] >= 1 && size[1] >= 1 && std::isfinite(size[0] * size[1]),
          "an image's size is (width, height) in pixels");
  if (image.map && dimension_ && shape_of(*image.map).dimension != dimension_) {
    throw std::invalid_argument("the model's features have dimension " +
                                std::to_string(*dimension_) + ", not " +
                                std::to_string(shape_of(*image.map).dimension));
  }
  if (proposals.detections.empty()) return {};
  const Ordering order = canonical_order(proposals);
  CueColumns columns(proposals, order.rows, prior_, int(classes_.size()));

  std::vector<Rows> storage;
  const auto describe = [&](bool for_moving) {
    const CueInput input = columns.input(image);
    CueRows rows = other_cues_.empty() ? CueRows() : other_cues(input, order.rows);
    storage.clear();
    for (const Cue& cue : cues_) {
      if (!cue.accepts(image.map) || !(for_moving || score_head_.reads(cue.name()))) continue;
      rows[cue.name()] = storage.emplace_back(cue(input)).view();
    }
    return rows;
  };

  Result result{{proposals.detections.begin(), proposals.detections.end()}, {}};
  CueRows rows = describe(move && box_head_);
  if (move && box_head_) {
    std::vector<RealBox> moved = columns.boxes;
    (*box_head_)(rows, columns.labels, {size, 1, 2}, moved);
    for (std::size_t i = 0; i < order.places.size(); ++i) {
      const RealBox &from = columns.boxes[order.places[i]], &to = moved[order.places[i]];
      // A box that does not move keeps every digit, even beyond the cues' range.
      if (to != from) result.detections[i].box = to;
    }
    if (scores_moved_boxes_) {
      columns.boxes = std::move(moved);
      rows = describe(false);
    }
  }
  const auto scores = score_head_(rows, columns.labels, columns.priors, threads);
  result.confidences.resize(order.places.size());
  for (std::size_t i = 0; i < order.places.size(); ++i) {
    result.detections[i].score = scores.margins[order.places[i]];
    result.confidences[i] = scores.confidences[order.places[i]];
  }
  return result;
}

}  // namespace ctxdet
