// Detection with a context localizer that was trained in Python. Python's own `detect` is made of
// the same parts.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ctxdet/detection.h"
#include "ctxdet/pooling.h"

namespace ctxdet {

inline constexpr int kProposalCount = 4;   // what a proposer is asked for, for each class
inline constexpr double kVotingIou = 0.5;  // above which boxes are near twins, and are averaged

// Immutable, so any number of threads may share one.
class Localizer {
 public:
  // Reads what Python's `Localizer.save` or `export` wrote. Throws std::invalid_argument if it
  // cannot.
  static Localizer load(const std::filesystem::path& path);
  explicit Localizer(std::string_view exported);

  const std::vector<std::string>& classes() const;

  // Images should have at most this many pixels along a side, as those in training did; shrink
  // larger ones first. It is 0 if the model's features are not SIFT words.
  int max_side() const;

  // Best first. This form is for models on SIFT words.
  std::vector<Detection> detect(Image image) const;

  // From features whose cells tile an image of this size.
  std::vector<Detection> detect(const FeatureMap& map, double width, double height) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace ctxdet
