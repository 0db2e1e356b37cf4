// Better scores for any detector's boxes, from a rescorer that was fitted in Python. Python's own
// `rescore` calls the same code, after checking that the candidates are like training's.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ctxdet/detection.h"
#include "ctxdet/pooling.h"

namespace ctxdet {

struct RescoreOptions {
  bool move_boxes = false;
  bool add_boxes = false;  // append the objects that only the second opinion finds
};

// Immutable, so any number of threads may share one. Unfit input throws std::invalid_argument.
class Rescorer {
 public:
  // Reads what Python's `Rescorer.save` or `export` wrote.
  static Rescorer load(const std::filesystem::path& path);
  explicit Rescorer(std::string_view exported);

  // A detection's label is a position among these, or -1 for any other class.
  const std::vector<std::string>& classes() const;
  int label(std::string_view class_name) const;

  // The threshold on the new scores that had the best F1 in training.
  double threshold() const;

  // Whether `rescore` needs the image or a feature map, and whether it needs a second opinion too.
  bool needs_pixels() const;
  bool needs_opinion() const;

  // Shrink an image to at most this many pixels along a side, with antialiasing. It is 0 unless the
  // model reads SIFT words.
  int max_side() const;

  // Each gives the candidates in their order, with the probability that each is true. Pass all of
  // an image's together, in the pixels of `size`. Those of a class that the model does not rescore
  // keep their scores.
  std::vector<Detection> rescore(Size size, std::span<const Detection> candidates,
                                 RescoreOptions options = {}) const;
  std::vector<Detection> rescore(Size size, Image shrunk, std::span<const Detection> candidates,
                                 RescoreOptions options = {}) const;
  // The map's cells tile the image. `opinion` holds the exported head's boxes and log-odds.
  std::vector<Detection> rescore(Size size, const FeatureMap& map,
                                 std::optional<std::span<const Detection>> opinion,
                                 std::span<const Detection> candidates,
                                 RescoreOptions options = {}) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace ctxdet
