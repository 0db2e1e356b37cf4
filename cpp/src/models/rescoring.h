// All that a rescorer does once it has an image's features. Both `Rescorer`s call it.
#pragma once

#include "ctxdet/rescorer.h"
#include "models/second_stage.h"

namespace ctxdet {

// Where a dense head's boxes join a detector's: within `score_step` below its lowest score.
struct Joining {
  double lowest_score, score_step;

  // The objects of the opinion that no candidate of their class is near.
  std::vector<Detection> missed(std::span<const Detection> candidates,
                                std::span<const Detection> opinion) const;
};

class Rescoring {
 public:
  explicit Rescoring(const Record& model);

  const SecondStage& stage() const { return stage_; }
  bool has_second_opinion() const { return joining_.has_value(); }

  // The new scores are probabilities. Added boxes come last, the best first.
  SecondStage::Result operator()(const ImageContext& image, Proposals proposals,
                                 RescoreOptions options, const OtherCues& other_cues = {},
                                 int threads = 1) const;

 private:
  bool rescores(int label) const;

  SecondStage stage_;
  std::vector<bool> is_rescored_;  // by label
  std::optional<Joining> joining_;
};

}  // namespace ctxdet
