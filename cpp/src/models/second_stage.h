// Python's `SecondStage`: it moves any proposer's boxes, and scores them in context.
#pragma once

#include "cues/cue.h"
#include "data/ordering.h"
#include "models/heads.h"
#include "models/prior.h"

namespace ctxdet {

inline constexpr int kMaxCandidates = 20'000;  // in one image

// Gives the rows of the cues that are not built in. It is told each candidate's row of the
// proposals, and its result must last until its next call.
using OtherCues = std::function<CueRows(const CueInput& input, std::span<const int> rows)>;

// Some proposals as the cues see them.
class CueColumns {
 public:
  CueColumns(const Proposals& proposals, std::span<const int> rows, const Prior& prior,
             int class_count);

  CueInput input(const ImageContext& image) const {
    return {image, {boxes, labels, scores, logits}, proposers, class_count_};
  }

  std::vector<RealBox> boxes;
  std::vector<int> labels, proposers;
  std::vector<double> scores, logits, priors;

 private:
  int class_count_;
};

class SecondStage {
 public:
  // The same candidates in the same order, and how far each one's context was trusted.
  struct Result {
    std::vector<Detection> detections;
    std::vector<double> confidences;
  };

  explicit SecondStage(const Record& record);

  const std::vector<std::string>& classes() const { return classes_; }
  bool reads_map() const;
  // Throws if the model has a cue that only Python can compute.
  void require_every_cue() const;

  // The new scores are log-odds. Without a map, the cues that read one are left out.
  Result apply(const ImageContext& image, const Proposals& proposals, bool move,
               const OtherCues& other_cues = {}, int threads = 1) const;

 private:
  std::vector<std::string> classes_, other_cues_;
  Prior prior_;
  std::optional<int> dimension_;
  std::vector<Cue> cues_;
  ScoreHead score_head_;
  std::optional<BoxHead> box_head_;
  bool scores_moved_boxes_;
};

}  // namespace ctxdet
