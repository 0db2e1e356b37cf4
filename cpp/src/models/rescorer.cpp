#include "ctxdet/rescorer.h"

#include <algorithm>

#include "models/rescoring.h"
#include "models/sift_words.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

Record rescorer_record(std::string_view exported) {
  const Record model = Record::from_file(exported);
  require(model.value<std::string>("model") == "rescorer", "this model is not a rescorer");
  return model;
}

}  // namespace

struct Rescorer::Parts {
  Rescoring rescoring;
  std::optional<SiftWords> sift;
  double threshold;

  explicit Parts(const Record& model)
      : rescoring(model), sift(SiftWords::of(model)), threshold(model.value<double>("threshold")) {
    rescoring.stage().require_every_cue();
  }
};

Rescorer::Rescorer(std::string_view exported)
    : parts_(std::make_shared<Parts>(rescorer_record(exported))) {}

Rescorer Rescorer::load(const std::filesystem::path& path) { return Rescorer(file_bytes(path)); }

const std::vector<std::string>& Rescorer::classes() const {
  return parts_->rescoring.stage().classes();
}

int Rescorer::label(std::string_view class_name) const {
  const auto found = std::ranges::find(classes(), class_name);
  return found == classes().end() ? -1 : int(found - classes().begin());
}

double Rescorer::threshold() const { return parts_->threshold; }

bool Rescorer::needs_pixels() const {
  return needs_opinion() || parts_->rescoring.stage().reads_map();
}

bool Rescorer::needs_opinion() const { return parts_->rescoring.has_second_opinion(); }

int Rescorer::max_side() const {
  return parts_->sift && needs_pixels() ? parts_->sift->max_side() : 0;
}

std::vector<Detection> Rescorer::rescore(Size size, std::span<const Detection> candidates,
                                         RescoreOptions options) const {
  require(!needs_pixels(), "this model needs the image, or its feature map");
  return parts_->rescoring({.size = size}, {candidates}, options).detections;
}

std::vector<Detection> Rescorer::rescore(Size size, Image shrunk,
                                         std::span<const Detection> candidates,
                                         RescoreOptions options) const {
  if (!needs_pixels()) return rescore(size, candidates, options);
  require(parts_->sift.has_value(), kNeedsMap);
  std::vector<Word> storage;
  return rescore(size, (*parts_->sift)(shrunk, storage), std::nullopt, candidates, options);
}

std::vector<Detection> Rescorer::rescore(Size size, const FeatureMap& map,
                                         std::optional<std::span<const Detection>> opinion,
                                         std::span<const Detection> candidates,
                                         RescoreOptions options) const {
  require(opinion || !needs_opinion(), "this model needs the boxes of its exported head");
  const ImageContext image{size, &map, size, opinion.value_or(std::span<const Detection>())};
  return parts_->rescoring(image, {candidates}, options).detections;
}

}  // namespace ctxdet
