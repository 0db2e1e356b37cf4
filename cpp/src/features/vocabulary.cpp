#include "ctxdet/vocabulary.h"

#include "utils/require.h"

namespace ctxdet {

Vocabulary::Vocabulary(Grid<const float> centres, std::optional<Grid<const float>> branches) {
  if (branches) root_.emplace(*branches);
  const int count = root_ ? root_->size() : 1, share = centres.rows / count;
  require(share * count == centres.rows, "the branches must share the centres equally");
  for (int branch = 0; branch < count; ++branch) {
    leaves_.emplace_back(Grid<const float>{centres.row(branch * share), share, centres.columns});
  }
}

void Vocabulary::assign(Grid<const float> descriptors, std::int32_t* words) const {
  if (!root_) return leaves_[0].assign(descriptors, words);
  root_->assign(descriptors, words);
  std::vector<std::vector<int>> members(leaves_.size());
  for (int row = 0; row < descriptors.rows; ++row) members[words[row]].push_back(row);
  for (int branch = 0; branch < std::ssize(leaves_); ++branch) {
    leaves_[branch].assign_rows(descriptors, members[branch], words);
    for (const int row : members[branch]) words[row] += branch * leaves_[0].size();
  }
}

}  // namespace ctxdet
