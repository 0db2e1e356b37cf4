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
  require(!model.has("dense"), "a dense head runs only in Python; fit with dense_head=False");
  const Record proposer = model.part("search").part("proposer");
  require(proposer.value<std::string>("name") == "search", "this proposer runs only in Python");
  return proposer;
}

// The survivors of one class, with their log-odds turned into probabilities.
std::vector<Detection> suppressed(std::span<const Detection> candidates, double max_iou,
                                  double slope, double intercept) {
  std::vector<RealBox> boxes;
  std::vector<double> scores;
  for (const Detection& candidate : candidates) {
    boxes.push_back(candidate.box);
    scores.push_back(candidate.score);
  }
  std::vector<Detection> kept;
  for (const auto& [row, box] :
       suppress(boxes, scores, {.max_iou = max_iou, .voting_iou = kVotingIou})) {
    kept.push_back(
        {box, 1 / (1 + std::exp(-slope * scores[row] - intercept)), candidates[row].label});
  }
  return kept;
}

}  // namespace

struct Localizer::Parts {
  ExactSearch search;
  std::vector<std::string> classes;
  std::optional<SecondStage> second_stage;
  std::vector<double> max_ious, slopes, intercepts;  // by label
  std::optional<Vocabulary> codebook;
  WordLayout words;
  int max_side = 0;

  explicit Parts(const Record& model)
      : search(search_record(model)), classes(model.values<std::string>("classes")) {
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
    if (refined.has("second_stage")) second_stage.emplace(refined.part("second_stage"));
    if (!model.has("extractor")) return;
    const Record extractor = model.part("extractor");
    if (!extractor.has("codebook")) return;
    const Grid<const float> centres = extractor.array("codebook");
    require(centres.columns == kSiftSize && centres.channels == 1, kDamaged);
    std::optional<Grid<const float>> branches;
    if (extractor.has("branch_centres")) branches = extractor.array("branch_centres");
    codebook.emplace(centres, branches);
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
      std::ranges::copy(suppressed(own, parts_->max_ious[label], parts_->slopes[label],
                                   parts_->intercepts[label]),
                        std::back_inserter(found));
    }
  }
  std::ranges::stable_sort(found, std::greater{}, &Detection::score);
  return found;
}

}  // namespace ctxdet
