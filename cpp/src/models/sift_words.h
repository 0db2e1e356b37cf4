// A model's extractor, where that is Python's `SiftWords`.
#pragma once

#include <optional>

#include "ctxdet/pooling.h"
#include "models/record.h"

namespace ctxdet {

inline constexpr const char* kNeedsMap =
    "this model needs a feature map: its features are not SIFT words";

class SiftWords {
 public:
  // Nothing if the model has another extractor, or none.
  static std::optional<SiftWords> of(const Record& model);

  int max_side() const { return max_side_; }

  // `storage` gets the memory behind the result.
  WordMap operator()(Image image, std::vector<Word>& storage) const;

 private:
  explicit SiftWords(const Record& extractor);

  Vocabulary vocabulary_;
  WordLayout layout_;
  int max_side_, dimension_;
};

}  // namespace ctxdet
