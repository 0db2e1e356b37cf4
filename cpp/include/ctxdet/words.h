// An image as a grid of visual words: RootSIFT at several scales, and colour.
#pragma once

#include <vector>

#include "ctxdet/grid.h"
#include "ctxdet/vocabulary.h"

namespace ctxdet {

using Word = std::uint16_t;
using Words = Grid<const Word>;  // a channel for each layer

inline constexpr int kColourWords = 128;

// Each cell of step x step pixels has one word for each bin size, from the descriptor centred on
// it after smoothing by bin_size / 6, and one for its mean colour. The grid is centred on the
// image, whose border is repeated outwards.
struct WordLayout {
  int step = 4;
  std::vector<int> bin_sizes;
  bool colour = true;  // these words are numbered from the vocabulary's size on

  int cells(int pixels) const { return pixels < step ? 1 : (pixels + step / 2) / step; }
  int layers() const { return int(bin_sizes.size()) + colour; }
};

// Throws std::invalid_argument unless the step and every bin size are 1 to 1,000.
void check(const WordLayout& layout);

// Writes cells(rows) x cells(columns) x layers() words.
void extract_words(Image image, const WordLayout& layout, const Vocabulary& vocabulary,
                   Word* words);

// Writes the descriptors behind those words: bin sizes x cells(rows) x cells(columns) x kSiftSize.
void extract_descriptors(Image image, const WordLayout& layout, float* descriptors);

}  // namespace ctxdet
