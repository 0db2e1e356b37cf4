// Python's `SecondStage`, for the cues of regions.h: it moves any proposer's boxes, and scores
// them.
#pragma once

#include "ctxdet/localizer.h"
#include "models/heads.h"

namespace ctxdet {

class SecondStage {
 public:
  explicit SecondStage(const Record& record);

  // The same candidates in the same order, with log-odds for scores.
  std::vector<Detection> apply(const FeatureMap& map, double width, double height,
                               std::vector<Detection> candidates) const;

 private:
  struct Cue {
    std::string name;
    bool unit_length;          // of "image"
    Grid<const float> scales;  // of "shape"
  };

  // `storage` gets the memory behind the result.
  CueRows describe(const FeatureMap& map, double width, double height,
                   std::span<const RealBox> boxes, std::vector<std::vector<float>>& storage) const;

  Record record_;  // owns the arrays
  std::vector<Cue> cues_;
  BoxHead box_head_;
  ScoreHead score_head_;
};

}  // namespace ctxdet
