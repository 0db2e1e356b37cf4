// A built-in cue as it was fitted: what it measures, scaled by column or shortened by PCA.
#pragma once

#include "cues/measures.h"
#include "learn/panels.h"

namespace ctxdet {

class Cue {
 public:
  Cue(const Record& record, Measure measure);

  const std::string& name() const { return name_; }
  bool accepts(const FeatureMap* map) const { return measure_.accepts(map); }

  Rows operator()(const CueInput& input) const;

 private:
  Record record_;  // owns the arrays
  std::string name_;
  Measure measure_;
  std::optional<Grid<const float>> scales_;
  std::optional<Panels> components_;
  std::vector<float> offsets_;  // which take the mean to 0
};

}  // namespace ctxdet
