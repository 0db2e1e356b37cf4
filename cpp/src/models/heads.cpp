#include "models/heads.h"

#include <algorithm>
#include <array>

#include "simd/loops.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr int kEdges = 4;
// Of the box's side, for each edge. Beyond these lies another box, and at 0.5 edges could cross.
constexpr double kMaxGrowth = 0.7, kMaxShrinkage = 0.45;

template <class T>
const T* row_of(Grid<const T> rows, std::size_t candidate, std::size_t count) {
  require(rows.rows == 1 || std::size_t(rows.rows) == count, "each candidate needs a row");
  return rows.row(rows.rows == 1 ? 0 : int(candidate));
}

// Nothing if a cue is missing. Several cues' rows are copied into `storage`.
std::optional<Grid<const float>> side_by_side(const CueRows& rows,
                                              const std::vector<std::string>& cues,
                                              std::size_t count, std::vector<float>& storage) {
  if (!std::ranges::all_of(cues, [&](const auto& cue) { return rows.contains(cue); })) return {};
  if (cues.size() == 1) return rows.at(cues[0]);
  std::size_t length = 0, start = 0;
  for (const std::string& cue : cues) length += rows.at(cue).columns;
  storage.resize(count * length);
  for (const std::string& cue : cues) {
    const Grid<const float> own = rows.at(cue);
    for (std::size_t i = 0; i < count; ++i) {
      std::copy_n(row_of(own, i, count), own.columns, storage.data() + i * length + start);
    }
    start += own.columns;
  }
  return Grid<const float>{storage.data(), int(count), int(length)};
}

}  // namespace

ScoreHead::ScoreHead(const Record& record)
    : slopes_(record.values<double>("slopes")), biases_(record.values<double>("biases")) {
  require(slopes_.size() == biases_.size(), kDamaged);
  const auto read = [&](const char* key) {
    std::vector<CueTerm> terms;
    for (const Record& term : record.parts(key)) {
      const auto cues = term.values<std::string>("cues");
      require(!cues.empty(), kDamaged);
      cues_.insert(cues.begin(), cues.end());
      const bool is_forest = term.value<std::string>("kernel") == "trees";
      terms.push_back({cues, is_forest ? "trees" : cues[0], Term(term, int(slopes_.size()))});
    }
    return terms;
  };
  terms_ = read("terms");
  confidences_ = read("confidences");
}

ScoreHead::Scores ScoreHead::operator()(const CueRows& rows, std::span<const int> labels,
                                        std::span<const double> priors, int threads) const {
  const std::size_t count = labels.size();
  require(priors.size() == count, "each candidate needs a label and a prior");
  Scores scores{std::vector<double>(count), std::vector<double>(count), {}};
  std::vector<float> storage;
  const auto input_of = [&](const CueTerm& entry) -> std::optional<Grid<const float>> {
    const auto covered = [&](int label) { return entry.term.covers(label); };
    if (std::ranges::none_of(labels, covered)) return {};
    return side_by_side(rows, entry.cues, count, storage);
  };
  const auto set_confidences = [&](const Term& term, double confidence) {
    for (std::size_t i = 0; i < count; ++i) {
      if (term.covers(labels[i])) scores.confidences[i] = confidence;
    }
  };
  // A candidate's confidence is 0 without context, else 1, unless a function of its own gives it.
  for (const CueTerm& entry : terms_) {
    std::vector<double>& part = scores.parts.try_emplace(entry.part, count).first->second;
    if (const auto input = input_of(entry)) {
      entry.term.add(*input, labels, part.data(), threads);
      set_confidences(entry.term, 1);
    }
  }
  for (const CueTerm& entry : confidences_) {
    if (const auto input = input_of(entry)) {
      set_confidences(entry.term, 0);
      entry.term.add(*input, labels, scores.confidences.data(), threads);
    }
  }

  for (std::size_t i = 0; i < count; ++i) {
    if (labels[i] < 0 || labels[i] >= std::ssize(slopes_)) continue;
    scores.confidences[i] = std::max(scores.confidences[i], 0.0);
    scores.margins[i] = slopes_[labels[i]] * priors[i] + biases_[labels[i]];
  }
  for (auto& [cue, part] : scores.parts) {  // they are 0 for other classes
    for (std::size_t i = 0; i < count; ++i) scores.margins[i] += part[i] *= scores.confidences[i];
  }
  return scores;
}

BoxHead::BoxHead(const Record& record) : record_(record), biases_(record.array("biases")) {
  require(biases_.columns == kEdges && biases_.channels == 1, kDamaged);
  for (const Record& term : record.parts("terms")) {
    const Grid<const float> weights = term.array("weights");
    require(weights.rows == biases_.rows && weights.columns == kEdges, kDamaged);
    weights_.emplace_back(term.value<std::string>("cue"), weights);
  }
}

void BoxHead::operator()(const CueRows& rows, std::span<const int> labels, Grid<const double> sizes,
                         std::span<RealBox> boxes) const {
  static_assert(kEdges == kRowsAtOnce);
  require(labels.size() == boxes.size() && sizes.columns == 2,
          "each box needs a label, and its image a width and a height");
  std::vector<std::pair<Grid<const float>, Grid<const float>>> terms;
  for (const auto& [cue, weights] : weights_) {
    if (!rows.contains(cue)) continue;
    require(rows.at(cue).columns == weights.channels,
            "the model was fitted on features of another dimension");
    terms.emplace_back(rows.at(cue), weights);
  }
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (labels[i] < 0 || labels[i] >= biases_.rows) continue;
    std::array<double, kEdges> offsets;
    std::copy_n(biases_.row(labels[i]), kEdges, offsets.begin());
    for (const auto& [own, weights] : terms) {
      const float* by_edge[kEdges];
      for (int edge = 0; edge < kEdges; ++edge) by_edge[edge] = weights.at(labels[i], edge);
      float dots[kEdges];
      const float* row = row_of(own, i, boxes.size());
      loops().row_products->dots(by_edge, row, weights.channels, dots);
      for (int edge = 0; edge < kEdges; ++edge) offsets[edge] += dots[edge];
    }
    const auto [x0, y0, x1, y1] = boxes[i];
    const double* size = row_of(sizes, i, boxes.size());
    const auto grown = [](double edge, double border, double side, double outwards) {
      const double moved = edge + side * std::clamp(outwards, -kMaxShrinkage, kMaxGrowth);
      return edge <= border ? std::min(moved, border) : moved;
    };
    // Mirrored, the left and top edges also grow upwards. Subtracting from 0 avoids -0.
    boxes[i] = {0 - grown(-x0, 0, x1 - x0, -offsets[0]), 0 - grown(-y0, 0, y1 - y0, -offsets[1]),
                grown(x1, size[0], x1 - x0, offsets[2]), grown(y1, size[1], y1 - y0, offsets[3])};
  }
}

}  // namespace ctxdet
