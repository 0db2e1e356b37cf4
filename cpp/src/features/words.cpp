#include "ctxdet/words.h"

#include <cmath>

#include "ctxdet/sift.h"
#include "features/plane.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

// In grey levels for each pixel. Fainter texture is mostly compression noise.
constexpr float kMinContrast = 0.25f;
constexpr int kDescriptorsAtOnce = 1000;  // enough to give each branch of a tree a few tiles

// The first pixel of the first cell. It is negative where the cells overhang the image.
int first_pixel(const WordLayout& layout, int pixels) {
  return (pixels - layout.cells(pixels) * layout.step) / 2;
}

// Calls consume(layer, row, descriptors) for each bin size and each row of cells.
template <class Consume>
void describe_cells(Image image, const WordLayout& layout, Consume consume) {
  check(layout);
  require(image.cells() > 0, "the image is empty");
  const Scratch<float> luma(image.cells());
  to_grey(image, luma.data());
  const Grid<const float> grey{luma.data(), image.rows, image.columns};

  for (int layer = 0; layer < int(layout.bin_sizes.size()); ++layer) {
    const int bin_size = layout.bin_sizes[layer];
    const float sigma = bin_size / 6.0f;
    Filter gaussian(int(2.5f * sigma + 0.5f),
                    [&](int d) { return std::exp(-0.5f * d * d / (sigma * sigma)); });
    // The part of the endless image whose descriptors are centred on the cells.
    const auto origin = [&](int pixels) {
      return first_pixel(layout, pixels) + (layout.step - 3 * bin_size) / 2 - 1;
    };
    const auto length = [&](int pixels) {
      return (layout.cells(pixels) - 1) * layout.step + 3 * bin_size + 1;
    };
    const int x0 = origin(image.columns), y0 = origin(image.rows);
    const int columns = length(image.columns), rows = length(image.rows);

    const int margin = 2 * bin_size + layout.step + gaussian.radius();
    const Plane line(1, image.columns, margin), across(image.rows, columns, 0);
    for (int y = 0; y < image.rows; ++y) {
      std::copy_n(grey.row(y), image.columns, line.row(0));
      line.extend(0, margin);
      gaussian.apply([&](int d) { return line.row(0) + x0 + d; }, columns, across.row(y));
    }
    const Scratch<float> smooth(std::size_t(rows) * columns + kSlack);
    for (int y = 0; y < rows; ++y) {
      gaussian.apply([&](int d) { return across.row(std::clamp(y0 + y + d, 0, image.rows - 1)); },
                     columns, &smooth[std::size_t(y) * columns]);
    }
    dense_sift({smooth.data(), rows, columns}, {layout.step, bin_size, true, kMinContrast},
               [&](int row, const float* descriptors) { consume(layer, row, descriptors); });
  }
}

// Eight greys, and for the rest 10 hues x 3 saturations x 4 brightnesses.
int colour_word(float red, float green, float blue) {
  const float high = std::max({red, green, blue}), chroma = high - std::min({red, green, blue});
  const float saturation = chroma / (high + 32);  // the offset calms dark, noisy pixels
  if (saturation < 0.07f) return int(high / 32);
  const float sextant = high == red     ? 6 + (green - blue) / chroma
                        : high == green ? 2 + (blue - red) / chroma
                                        : 4 + (red - green) / chroma;
  const int hue = int(sextant * (10 / 6.0f) + 0.5f) % 10;
  return 8 + (hue * 3 + (saturation > 0.2f) + (saturation > 0.42f)) * 4 + int(high / 64);
}

void add_colour_words(Image image, const WordLayout& layout, int first_word, Grid<Word> words) {
  const int x0 = first_pixel(layout, image.columns), y0 = first_pixel(layout, image.rows);
  const int green = image.channels / 3, blue = 2 * green;
  const float scale = 1.0f / (layout.step * layout.step);
  std::vector<int> sums(std::size_t(image.columns) * image.channels);
  for (int row = 0; row < words.rows; ++row) {
    std::fill(sums.begin(), sums.end(), 0);
    for (int y = y0 + row * layout.step; y < y0 + (row + 1) * layout.step; ++y) {
      const std::uint8_t* pixels = image.row(std::clamp(y, 0, image.rows - 1));
      std::transform(sums.begin(), sums.end(), pixels, sums.begin(), std::plus<int>());
    }
    for (int column = 0; column < words.columns; ++column) {
      int r = 0, g = 0, b = 0;
      for (int x = x0 + column * layout.step; x < x0 + (column + 1) * layout.step; ++x) {
        const int* sum = &sums[std::size_t(std::clamp(x, 0, image.columns - 1)) * image.channels];
        r += sum[0];
        g += sum[green];
        b += sum[blue];
      }
      words.at(row, column)[words.channels - 1] =
          Word(first_word + colour_word(scale * r, scale * g, scale * b));
    }
  }
}

}  // namespace

void check(const WordLayout& layout) {
  require(!layout.bin_sizes.empty() && layout.bin_sizes.size() <= 16, "give 1 to 16 bin sizes");
  for (const int bin_size : layout.bin_sizes) check(SiftSettings{layout.step, bin_size});
}

void extract_words(Image image, const WordLayout& layout, const Vocabulary& vocabulary,
                   Word* words) {
  check(layout);
  require(vocabulary.size() + kColourWords <= 65'536, "a vocabulary has at most 65,408 words");
  const Grid<Word> grid{words, layout.cells(image.rows), layout.cells(image.columns),
                        layout.layers()};
  const int rows_at_once = std::min(grid.rows, 1 + kDescriptorsAtOnce / grid.columns);
  const std::size_t row_length = std::size_t(grid.columns) * kSiftSize;
  const Scratch<float> waiting(rows_at_once * row_length);
  std::vector<std::int32_t> assigned(std::size_t(rows_at_once) * grid.columns);
  describe_cells(image, layout, [&](int layer, int row, const float* descriptors) {
    const int before = row % rows_at_once, count = (before + 1) * grid.columns;
    std::copy_n(descriptors, row_length, &waiting[before * row_length]);
    if (before + 1 < rows_at_once && row + 1 < grid.rows) return;
    vocabulary.assign({waiting.data(), count, kSiftSize}, assigned.data());
    Word* first = grid.row(row - before) + layer;
    for (int i = 0; i < count; ++i) first[std::size_t(i) * grid.channels] = Word(assigned[i]);
  });
  if (layout.colour) add_colour_words(image, layout, vocabulary.size(), grid);
}

void extract_descriptors(Image image, const WordLayout& layout, float* descriptors) {
  describe_cells(image, layout, [&](int, int, const float* row) {
    descriptors =
        std::copy_n(row, std::size_t(layout.cells(image.columns)) * kSiftSize, descriptors);
  });
}

}  // namespace ctxdet
