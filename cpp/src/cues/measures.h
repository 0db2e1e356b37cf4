// What each built-in cue measures. Python's class of the same name learns what its record holds.
// Saved models depend on these numbers.
#pragma once

#include <functional>
#include <optional>

#include "ctxdet/detection.h"
#include "ctxdet/overlap.h"
#include "ctxdet/pooling.h"
#include "models/record.h"

namespace ctxdet {

struct ImageContext {
  Size size;
  const FeatureMap* map = nullptr;
  Size map_size = {};  // of the image that the map was made from, which may be a resized one
  std::span<const Detection> opinion = {};  // a dense head's boxes and log-odds
};

// Python's `Candidates`. A label is at most `class_count`, which stands for any other class.
struct CueInput {
  ImageContext image;
  Candidates candidates;
  std::span<const int> proposers;
  int class_count;

  std::size_t size() const { return candidates.boxes.size(); }
};

// A row for each candidate, or one for all.
struct Rows {
  int count, length;
  std::vector<float> values;

  Rows(std::size_t row_count, std::size_t row_length);
  float* data() { return values.data(); }
  Grid<const float> view() const { return {values.data(), count, length}; }
};

struct Measure {
  enum Needs { kBoxes, kMap, kVectors };

  Needs needs;
  std::function<Rows(const CueInput&)> rows;

  bool accepts(const FeatureMap* map) const {
    return needs == kBoxes || (map && (needs == kMap || std::holds_alternative<VectorMap>(*map)));
  }
};

// Nothing if no built-in cue has the record's name. The record must outlive it.
std::optional<Measure> measure_of(const Record& cue);

// Those that have a file of their own.
Measure heat_measure(const Record& cue);
Measure typicality_measure(const Record& cue);
Measure votes_measure(const Record& cue);
Rows opinion_rows(const CueInput& input);

}  // namespace ctxdet
