#include "ctxdet/localizer.h"

#include <algorithm>
#include <numeric>

#include "ctxdet/suppression.h"
#include "models/exact_search.h"
#include "models/second_stage.h"
#include "models/sift_words.h"
#include "utils/require.h"
#include "utils/sigmoid.h"

namespace ctxdet {
namespace {

Record search_record(const Record& model) {
  require(model.value<std::string>("model") == "localizer", "this model is not a localizer");
  require(!model.has("dense"), "a dense head runs only in Python; fit with dense_head=False");
  const Record proposer = model.part("search").part("proposer");
  require(proposer.value<std::string>("name") == "search", "this proposer runs only in Python");
  return proposer;
}

}  // namespace

struct Localizer::Parts {
  ExactSearch search;
  std::vector<std::string> classes;
  std::optional<SecondStage> second_stage;
  std::vector<double> max_ious, slopes, intercepts;  // by label
  std::optional<SiftWords> sift;

  explicit Parts(const Record& model)
      : search(search_record(model)),
        classes(model.values<std::string>("classes")),
        sift(SiftWords::of(model)) {
    require(std::ssize(classes) == search.class_count(), kDamaged);
    const Record refined = model.part("search");
    const auto by_label = [&](const char* key) {
      const auto values = refined.values<double>(key);
      require(values.size() == classes.size(), kDamaged);
      return values;
    };
    max_ious = by_label("max_ious");
    slopes = by_label("slopes");
    intercepts = by_label("intercepts");
    if (!refined.has("second_stage")) return;
    second_stage.emplace(refined.part("second_stage"));
    second_stage->require_every_cue();
  }
};

Localizer::Localizer(std::string_view exported)
    : parts_(std::make_shared<Parts>(Record::from_file(exported))) {}

Localizer Localizer::load(const std::filesystem::path& path) { return Localizer(file_bytes(path)); }

const std::vector<std::string>& Localizer::classes() const { return parts_->classes; }

int Localizer::max_side() const { return parts_->sift ? parts_->sift->max_side() : 0; }

std::vector<Detection> Localizer::detect(Image image) const {
  require(parts_->sift.has_value(), kNeedsMap);
  std::vector<Word> storage;
  return detect((*parts_->sift)(image, storage), image.columns, image.rows);
}

std::vector<Detection> Localizer::detect(const FeatureMap& map, double width, double height) const {
  std::vector<int> labels(classes().size());
  std::iota(labels.begin(), labels.end(), 0);
  auto found = parts_->search.propose(map, width, height, labels, kProposalCount);
  if (parts_->second_stage) {
    const Size size{width, height};
    const auto moved = parts_->second_stage->apply({size, &map, size}, {found}, true).detections;
    const auto settings = [&](int label) {
      return Suppression{.max_iou = parts_->max_ious[label], .voting_iou = kVotingIou};
    };
    found.clear();
    for (const auto& [row, box] : suppress_by_class(moved, settings)) {
      const int label = moved[row].label;
      const double log_odds = parts_->slopes[label] * moved[row].score + parts_->intercepts[label];
      found.push_back({box, sigmoid(log_odds), label});
    }
  }
  std::ranges::stable_sort(found, std::greater{}, &Detection::score);
  return found;
}

}  // namespace ctxdet
