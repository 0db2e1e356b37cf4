// What each of an image's candidates can tell from the others: the rescorer's box cues that compare
// all pairs. Saved models depend on these numbers.
#pragma once

#include <span>

#include "ctxdet/box.h"

namespace ctxdet {

// All spans have one length. Of two equal logits, the earlier candidate is the stronger.
struct Candidates {
  std::span<const RealBox> boxes;
  std::span<const int> labels;
  std::span<const double> scores;  // from 0 to 1
  std::span<const double> logits;  // standardised log-odds
};

inline constexpr int kOverlapFeatures = 26;

// Writes kOverlapFeatures numbers for each candidate, on how it overlaps stronger and weaker ones
// of its own class and of others, and on how its size and footing differ from its class's.
void overlap_features(const Candidates& candidates, double image_width, double image_height,
                      float* features);

// Writes 2 x `class_count` numbers for each candidate: each class's highest score, and then its
// highest score times IoU with the candidate. Those of the candidate's own class are 0.
void class_features(const Candidates& candidates, std::size_t class_count, float* features);

// Writes 3 x `class_count` numbers for each candidate: each other class's highest score times the
// share of the candidate that it covers, times the share of it that the candidate covers, and times
// exp(-(squared distance between centres) / (sum of areas) - log(ratio of sides)^2).
void relation_features(const Candidates& candidates, std::size_t class_count, float* features);

inline constexpr int kAgreementFeatures = 14;

// Writes kAgreementFeatures numbers for each candidate, on how much score lies on the same spot in
// its own class and in others, and on how far its class's boxes there differ from it.
void agreement_features(const Candidates& candidates, float* features);

inline constexpr int kVoteKinds = 8;

// Writes 4 x kVoteKinds numbers for each candidate: how far each edge of a weighted mean of itself
// and its neighbours lies outside its own, in its sides. The neighbours and their weights are:
//   0, 1, 7  its class above IoU 0.5, above 0.7, and from 0.3 to 0.5, by score
//   2        other classes above 0.7, by score
//   3, 4     its class and others above 0.3, by IoU^6 sqrt(score)
//   5, 6     its class and others above 0.5, by IoU^2
void edge_votes(const Candidates& candidates, float* offsets);

}  // namespace ctxdet
