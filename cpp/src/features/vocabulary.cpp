#include "ctxdet/vocabulary.h"

#include <algorithm>

#include "utils/require.h"
#include "utils/scratch.h"

namespace ctxdet {
namespace {

constexpr int kRowsAtOnce = 48;  // their copies stay in the first-level cache

}  // namespace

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

  const int length = descriptors.columns;
  const Scratch<float> copies(std::size_t(kRowsAtOnce) * length);
  std::int32_t nearest[kRowsAtOnce];
  for (int branch = 0; branch < std::ssize(leaves_); ++branch) {
    for (std::size_t first = 0; first < members[branch].size(); first += kRowsAtOnce) {
      const int* rows = &members[branch][first];
      const int count = int(std::min<std::size_t>(kRowsAtOnce, members[branch].size() - first));
      for (int i = 0; i < count; ++i)
        std::copy_n(descriptors.row(rows[i]), length, &copies[i * length]);
      leaves_[branch].assign({copies.data(), count, length}, nearest);
      for (int i = 0; i < count; ++i) words[rows[i]] = branch * leaves_[0].size() + nearest[i];
    }
  }
}

}  // namespace ctxdet
