// Visual words, from one codebook or through a tree of them (Nister and Stewenius, 2006).
#pragma once

#include <optional>
#include <vector>

#include "ctxdet/codebook.h"

namespace ctxdet {

class Vocabulary {
 public:
  // With `branches`, a descriptor goes to the nearest of those, and then to the nearest in that
  // one's share of the centres. The shares are equal, and in order.
  explicit Vocabulary(Grid<const float> centres, std::optional<Grid<const float>> branches = {});

  int size() const { return int(leaves_.size()) * leaves_[0].size(); }

  // Writes one word for each row of `descriptors`, which must be finite. A tree wants thousands.
  void assign(Grid<const float> descriptors, std::int32_t* words) const;

 private:
  std::optional<Codebook> root_;
  std::vector<Codebook> leaves_;
};

}  // namespace ctxdet
