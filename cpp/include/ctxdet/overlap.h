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

}  // namespace ctxdet
