#include "models/sift_words.h"

#include <algorithm>

#include "ctxdet/sift.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

Vocabulary vocabulary_of(const Record& extractor) {
  const Grid<const float> centres = extractor.array("codebook");
  require(centres.columns == kSiftSize && centres.channels == 1, kDamaged);
  std::optional<Grid<const float>> branches;
  if (extractor.has("branch_centres")) branches = extractor.array("branch_centres");
  return Vocabulary(centres, branches);
}

}  // namespace

std::optional<SiftWords> SiftWords::of(const Record& model) {
  if (!model.has("extractor") || !model.part("extractor").has("codebook")) return {};
  return SiftWords(model.part("extractor"));
}

SiftWords::SiftWords(const Record& extractor)
    : vocabulary_(vocabulary_of(extractor)),
      layout_{extractor.value<int>("step"), extractor.values<int>("bin_sizes"),
              extractor.value<bool>("colour")},
      max_side_(extractor.value<int>("max_side")),
      dimension_(extractor.array("codebook").rows + layout_.colour * kColourWords) {
  check(layout_);
}

WordMap SiftWords::operator()(Image image, std::vector<Word>& storage) const {
  require(std::max(image.rows, image.columns) <= max_side_, "shrink the image to max_side() first");
  Words words{nullptr, layout_.cells(image.rows), layout_.cells(image.columns), layout_.layers()};
  storage.resize(words.size());
  extract_words(image, layout_, vocabulary_, storage.data());
  words.data = storage.data();
  return {words, dimension_};
}

}  // namespace ctxdet
