#include "ctxdet/localizer.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <sstream>

#include "ctxdet/sift.h"
#include "ctxdet/suppression.h"
#include "models/exact_search.h"
#include "models/second_stage.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

Record search_record(const Record& model) {
  require(model.value<std::string>("model") == "localizer", "this model is not a localizer");
  const Record proposer = model.part("proposer");
  require(proposer.value<std::string>("name") == "search", "this proposer runs only in Python");
  return proposer;
}

// The survivors of one class, with their log-odds turned into probabilities.
std::vector<Detection> suppressed(std::span<const Detection> candidates) {
  std::vector<RealBox> boxes;
  std::vector<double> scores;
  for (const Detection& candidate : candidates) {
    boxes.push_back(candidate.box);
    scores.push_back(candidate.score);
  }
  std::vector<Detection> kept;
  for (const auto& [row, box] :
       suppress(boxes, scores, {.max_iou = kFinalIou, .voting_iou = kVotingIou})) {
    kept.push_back({box, 1 / (1 + std::exp(-scores[row])), candidates[row].label});
  }
  return kept;
}

}  // namespace

struct Localizer::Parts {
  ExactSearch search;
  std::vector<std::string> classes;
  std::optional<SecondStage> second_stage;
  std::optional<Codebook> codebook;
  WordLayout words;
  int max_side = 0;

  explicit Parts(const Record& model)
      : search(search_record(model)), classes(model.values<std::string>("classes")) {
    require(std::ssize(classes) == search.class_count(), kDamaged);
    if (model.has("second_stage")) second_stage.emplace(model.part("second_stage"));
    if (!model.has("extractor")) return;
    const Record extractor = model.part("extractor");
    if (!extractor.has("codebook")) return;
    const Grid<const float> centres = extractor.array("codebook");
    require(centres.columns == kSiftSize && centres.channels == 1, kDamaged);
    codebook.emplace(centres);
    words = {extractor.value<int>("step"), extractor.values<int>("bin_sizes"),
             extractor.value<bool>("colour")};
    check(words);
    max_side = extractor.value<int>("max_side");
  }
};

Localizer::Localizer(std::string_view exported)
    : parts_(std::make_shared<Parts>(Record::from_file(exported))) {}

Localizer Localizer::load(const std::filesystem::path& path) {
  std::ostringstream bytes;
  if (!(bytes << std::ifstream(path, std::ios::binary).rdbuf())) {
    throw std::invalid_argument("cannot read " + path.string());
  }
  return Localizer(bytes.str());
}

const std::vector<std::string>& Localizer::classes() const { return parts_->classes; }

int Localizer::max_side() const { return parts_->max_side; }

std::vector<Detection> Localizer::detect(Image image) const {
  require(parts_->codebook.has_value(),
          "this model needs a feature map: its features are not SIFT words");
  require(std::max(image.rows, image.columns) <= max_side(),
          "shrink the image to max_side() first");
  const WordLayout& layout = parts_->words;
  Words words{nullptr, layout.cells(image.rows), layout.cells(image.columns), layout.layers()};
  std::vector<Word> values(words.size());
  extract_words(image, layout, *parts_->codebook, values.data());
  words.data = values.data();
  return detect(WordMap{words, parts_->search.dimension()}, image.columns, image.rows);
}

std::vector<Detection> Localizer::detect(const FeatureMap& map, double width, double height) const {
  std::vector<int> labels(classes().size());
  std::iota(labels.begin(), labels.end(), 0);
  auto found = parts_->search.propose(map, width, height, labels, kProposalCount);
  if (parts_->second_stage) {
    const auto candidates = parts_->second_stage->apply(map, width, height, std::move(found));
    found.clear();
    for (const int label : labels) {
      const auto own = std::ranges::equal_range(candidates, label, {}, &Detection::label);
      std::ranges::copy(suppressed(own), std::back_inserter(found));
    }
  }
  std::ranges::stable_sort(found, std::greater{}, &Detection::score);
  return found;
}

}  // namespace ctxdet
