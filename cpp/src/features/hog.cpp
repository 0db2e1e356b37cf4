#include "ctxdet/hog.h"

#include <Eigen/Core>
#include <cmath>
#include <cstring>
#include <deque>
#include <span>

#include "features/plane.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr int kSigned = 18, kUnsigned = 9;
constexpr float kClip = 0.2f;
constexpr double kMaxLevelPixels = 64e6;

// An image whose rows hold one channel after the other.
struct Planar {
  Plane plane;
  int channels;

  Planar(int rows, int columns, int channel_count)
      : plane(rows * channel_count, columns, 1), channels(channel_count) {}

  int rows() const { return plane.rows() / channels; }
  int columns() const { return plane.columns(); }
  float* row(int y, int channel = 0) const {
    return plane.row(std::clamp(y, 0, rows() - 1) * channels + channel);
  }
};

Planar planar_of(Image image) {
  Planar planar(image.rows, image.columns, image.channels);
  for (int y = 0; y < image.rows; ++y) {
    for (int c = 0; c < image.channels; ++c) {
      const std::uint8_t* pixel = image.row(y) + c;
      float* line = planar.row(y, c);
      for (int x = 0; x < image.columns; ++x) line[x] = pixel[x * image.channels];
      planar.plane.extend(y * image.channels + c, 1);
    }
  }
  return planar;
}

// out[x] lies shares[x] of the way from from[befores[x]] to the next value. It goes by fours, and
// loads each pair of neighbours as one number.
void interpolate(const float* from, std::span<const int> befores, const float* shares, float* out) {
  using Four = float __attribute__((vector_size(16)));
  using Pairs = double __attribute__((vector_size(16)));
  const auto pair = [&](std::size_t x) {
    double both;
    std::memcpy(&both, from + befores[x], sizeof both);
    return both;
  };
  for (std::size_t x = 0; x < befores.size(); x += 4) {
    const Four low = Four(Pairs{pair(x), pair(x + 1)}),
               high = Four(Pairs{pair(x + 2), pair(x + 3)});
    const Four left = __builtin_shufflevector(low, high, 0, 2, 4, 6);
    const Four right = __builtin_shufflevector(low, high, 1, 3, 5, 7);
    const Four line =
        left + Four{shares[x], shares[x + 1], shares[x + 2], shares[x + 3]} * (right - left);
    std::memcpy(out + x, &line, sizeof line);
  }
}

// Bilinear, so it aliases unless the source is at most about twice as large.
Planar resized(const Planar& source, int rows, int columns) {
  struct Tap {
    int before;
    float share;
  };
  const auto tap = [](int i, int count, int source_count) {
    const double position = (i + 0.5) * source_count / count - 0.5;
    return Tap{int(std::floor(position)), float(position - std::floor(position))};
  };
  std::vector<int> befores(round_up(columns, 4));
  std::vector<float> shares(befores.size());
  for (int x = 0; x < columns; ++x) {
    const Tap across = tap(x, columns, source.columns());
    befores[x] = across.before;
    shares[x] = across.share;
  }
  Planar target(rows, columns, source.channels);
  const Plane mixed(1, source.columns(), 1);
  for (int y = 0; y < rows; ++y) {
    const auto [above, share] = tap(y, rows, source.rows());
    for (int c = 0; c < source.channels; ++c) {
      const float* pair[] = {source.row(above, c), source.row(above + 1, c)};
      const float weights[] = {1 - share, share};
      loops().gradients->blend(pair, weights, 2, source.columns(), mixed.row(0));
      mixed.extend(0, 1);
      interpolate(mixed.row(0), befores, shares.data(), target.row(y, c));
      target.plane.extend(y * source.channels + c, 1);
    }
  }
  return target;
}

// Each pixel votes for the four nearest cells. Writes [row][column][kSigned].
void vote(const Planar& image, float* histograms) {
  // The pixels between four cell centres vote into one vector, with a lane for each of the cells.
  using Four = Eigen::Array4f;
  const int rows = image.rows() / kHogCell, columns = image.columns() / kHogCell;
  const int gaps = columns + 1, width = gaps * kHogCell, half = kHogCell / 2;
  const Scratch<Four> votes(gaps * kSigned);
  const Scratch<float> lengths(width + kSlack);
  const Scratch<std::int32_t> orientations(width + kSlack);
  std::fill_n(lengths.data(), half, 0.0f);
  std::fill_n(orientations.data(), width, 0);
  std::fill_n(histograms, std::size_t(rows) * columns * kSigned, 0.0f);

  for (int gap_row = 0; gap_row <= rows; ++gap_row) {
    std::fill_n(votes.data(), gaps * kSigned, Four::Zero());
    for (int i = 0; i < kHogCell; ++i) {
      const int y = gap_row * kHogCell + i - half;
      if (y < 0 || y >= image.rows()) continue;
      loops().gradients->hog_gradients({image.row(y - 1), image.row(y), image.row(y + 1)},
                                       image.channels, image.plane.stride(), image.columns(),
                                       &lengths[half], &orientations[half]);
      std::fill_n(&lengths[width - half], half, 0.0f);
      const float down = (i + 0.5f) / kHogCell;
      for (int j = 0; j < kHogCell; ++j) {
        const float right = (j + 0.5f) / kHogCell;
        const Four shares =
            Four(1 - down, 1 - down, down, down) * Four(1 - right, right, 1 - right, right);
        for (int gap = 0, x = j; gap < gaps; ++gap, x += kHogCell) {
          votes[gap * kSigned + orientations[x]] += shares * lengths[x];
        }
      }
    }
    for (int below = 0; below < 2; ++below) {
      const int row = gap_row - 1 + below;
      if (row < 0 || row >= rows) continue;
      float* histogram = histograms + std::size_t(row) * columns * kSigned;
      for (int i = 0; i < columns * kSigned; ++i) {
        histogram[i] += votes[i][2 * below + 1] + votes[i + kSigned][2 * below];
      }
    }
  }
}

// Each cell is normalised by the four blocks of 2 x 2 cells that hold it, and clipped.
void normalise(const float* histograms, int rows, int columns, int padding, HogLevel& level) {
  using Signed = Eigen::Array<float, kSigned, 1>;
  using Unsigned = Eigen::Array<float, kUnsigned, 1>;
  const auto histogram = [&](int y, int x) {
    return Eigen::Map<const Signed>(histograms + (std::size_t(y) * columns + x) * kSigned);
  };
  const auto folded = [](const auto& cell) -> Unsigned {
    return cell.template head<kUnsigned>() + cell.template tail<kUnsigned>();
  };
  Eigen::ArrayXXf energy(columns + 2, rows + 2);  // (x, y), with the border repeated
  for (int y = -1; y <= rows; ++y) {
    for (int x = -1; x <= columns; ++x) {
      energy(x + 1, y + 1) =
          folded(histogram(std::clamp(y, 0, rows - 1), std::clamp(x, 0, columns - 1)))
              .square()
              .sum();
    }
  }
  const auto shifted = [&](int x, int y) { return energy.block(x, y, columns + 1, rows + 1); };
  // The constant keeps faint noise from being raised to full contrast.
  const Eigen::ArrayXXf scales =
      1 / (shifted(0, 0) + shifted(1, 0) + shifted(0, 1) + shifted(1, 1) + 1000).sqrt();

  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      const Signed cell = histogram(y, x);
      const Unsigned both_ways = folded(cell);
      Signed signed_sum = Signed::Zero();
      Unsigned unsigned_sum = Unsigned::Zero();
      float* out =
          &level.features[(std::size_t(y + padding) * level.columns + x + padding) * kHogSize];
      for (int block = 0; block < 4; ++block) {
        const float scale = scales(x + block % 2, y + block / 2);
        const Signed clipped = (cell * scale).min(kClip);
        signed_sum += clipped;
        unsigned_sum += (both_ways * scale).min(kClip);
        out[kSigned + kUnsigned + block] = clipped.sum() / std::sqrt(float(kSigned));
      }
      Eigen::Map<Signed>{out} = 0.5f * signed_sum;
      Eigen::Map<Unsigned>{out + kSigned} = 0.5f * unsigned_sum;
      out[kHogSize - 1] = 0;
    }
  }
}

HogLevel level_of(const Planar& scaled, Image original, int padding) {
  const int rows = scaled.rows() / kHogCell, columns = scaled.columns() / kHogCell;
  HogLevel level{{},
                 rows + 2 * padding,
                 columns + 2 * padding,
                 double(original.columns) / columns,
                 double(original.rows) / rows};
  level.features.resize(level.grid().size());
  for (std::size_t i = kHogSize - 1; i < level.features.size(); i += kHogSize)
    level.features[i] = 1;
  const Scratch<float> histograms(std::size_t(rows) * columns * kSigned);
  vote(scaled, histograms.data());
  normalise(histograms.data(), rows, columns, padding, level);
  return level;
}

}  // namespace

std::vector<HogLevel> hog_levels(Image image, const HogPyramid& pyramid) {
  require(image.cells() > 0 && (image.channels == 1 || image.channels == 3),
          "an image has at least one pixel, and one channel or three");
  require(pyramid.first_scale >= 0.01 && pyramid.first_scale <= 8 &&
              pyramid.first_scale * pyramid.first_scale * image.cells() <= kMaxLevelPixels,
          "the pyramid's first scale must be 0.01 to 8, and give at most 64,000,000 pixels");
  require(pyramid.scale_step >= 1.01 && pyramid.scale_step <= 2, "scale_step must be 1.01 to 2");
  require(pyramid.min_rows >= 1 && pyramid.min_columns >= 1 && pyramid.padding >= 0 &&
              pyramid.padding <= 100,
          "a level has at least one cell, and 0 to 100 cells of padding");
  const Planar original = planar_of(image);
  std::deque<Planar> larger;  // those up to twice the next level's size
  std::vector<HogLevel> levels;
  for (double scale = pyramid.first_scale;; scale /= pyramid.scale_step) {
    // A level is a whole number of cells, which stretches it by less than one.
    const int rows = int(image.rows * scale / kHogCell + 0.5);
    const int columns = int(image.columns * scale / kHogCell + 0.5);
    if (rows < pyramid.min_rows || columns < pyramid.min_columns) return levels;
    while (larger.size() > 1 && larger.front().rows() > 2.1 * rows * kHogCell) larger.pop_front();
    const Planar& source = scale >= 0.5 || larger.empty() ? original : larger.front();
    larger.push_back(resized(source, rows * kHogCell, columns * kHogCell));
    levels.push_back(level_of(larger.back(), image, pyramid.padding));
  }
}

void hog_responses(Grid<const float> level, Grid<const float> filter, float* responses) {
  require(level.channels == kHogSize && filter.channels == kHogSize, "a HOG cell has 32 numbers");
  const int count = level.columns - filter.columns + 1;
  for (int y = 0; count > 0 && y + filter.rows <= level.rows; ++y) {
    loops().gradients->hog_correlate(level.row(y), std::ptrdiff_t(level.columns) * kHogSize,
                                     filter.data, filter.rows, filter.columns * kHogSize, count,
                                     responses + std::size_t(y) * count);
  }
}

}  // namespace ctxdet
