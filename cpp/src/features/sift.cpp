#include "ctxdet/sift.h"

#include <array>
#include <cmath>

#include "features/plane.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr int kBins = 4, kOrientations = 8;

// The Gaussian window (two bins wide), averaged over each bin. Bins hold mean gradients, which the
// bin's area turns into sums.
std::array<float, kBins * kBins> window_weights(int bin_size) {
  std::array<double, kBins> along{};
  for (int bin = 0; bin < kBins; ++bin) {
    for (int x = 1 - bin_size; x < bin_size; ++x) {
      const double z = (x - bin_size * (bin - 1.5)) / (2 * bin_size);
      along[bin] += std::exp(-0.5 * z * z) * bin_size / (2 * bin_size - 1);
    }
  }
  std::array<float, kBins * kBins> weights;
  for (int i = 0; i < kBins * kBins; ++i) weights[i] = float(along[i / kBins] * along[i % kBins]);
  return weights;
}

// The pixels along one axis on which some bin is centred.
struct BinCentres {
  std::vector<int> pixels;
  std::vector<int> of_descriptor;  // [descriptor][bin], as positions in `pixels`

  BinCentres(int count, const SiftSettings& settings) {
    for (int i = 0; i < count * kBins; ++i) {
      of_descriptor.push_back(i / kBins * settings.step + i % kBins * settings.bin_size);
    }
    std::vector<int> position(of_descriptor.back() + 1, -1);
    for (const int pixel : of_descriptor) position[pixel] = 0;
    for (int pixel = 0; pixel < int(position.size()); ++pixel) {
      if (position[pixel] < 0) continue;
      position[pixel] = int(pixels.size());
      pixels.push_back(pixel);
    }
    for (int& centre : of_descriptor) centre = position[centre];
  }
};

// Streams down the image, keeping only the rows of gradients and of bins that are still needed.
class Describer {
 public:
  Describer(Grid<const float> grey, const SiftSettings& settings)
      : grey_(grey),
        settings_(settings),
        across_(settings.count(grey.columns), settings),
        down_(settings.count(grey.rows), settings),
        window_(window_weights(settings.bin_size)),
        triangle_(settings.bin_size - 1,
                  [&](int d) { return float(settings.bin_size - std::abs(d)); }),
        neighbours_(3, grey.columns, 1),
        gradients_((2 * settings.bin_size - 1) * kOrientations, grey.columns, 0),
        blurred_(2, grey.columns, settings.bin_size),
        kept_bin_rows_(3 * settings.bin_size + 1),
        bins_(kept_bin_rows_ * across_.pixels.size() * kOrientations) {}

  // Rows must be asked for in order.
  void describe(int row, float* descriptors) {
    const int* bin_rows = &down_.of_descriptor[kBins * row];
    while (next_bin_row_ <= bin_rows[kBins - 1]) fill_bin_row(next_bin_row_++);
    float total_weight = 0;
    for (const float weight : window_) total_weight += weight;
    loops().gradients->sift_describe(
        {{bins(bin_rows[0]), bins(bin_rows[1]), bins(bin_rows[2]), bins(bin_rows[3])},
         across_.of_descriptor.data(),
         window_.data(),
         settings_.count(grey_.columns),
         settings_.root,
         settings_.min_contrast * total_weight},
        descriptors);
  }

 private:
  float* bins(int bin_row) const {
    return &bins_[bin_row % kept_bin_rows_ * across_.pixels.size() * kOrientations];
  }
  float* gradients(int y) const { return gradients_.row(y * kOrientations % gradients_.rows()); }

  // Extrapolating past the border makes the central difference there a one-sided one.
  void fill_gradient_row(int y) {
    const int width = grey_.columns;
    for (int i = 0; i < 3; ++i) {
      const int wanted = y + i - 1, nearest = std::clamp(wanted, 0, grey_.rows - 1);
      const float *source = grey_.row(nearest), *inner = grey_.row(2 * nearest - wanted);
      float* line = neighbours_.row(i);
      std::copy_n(source, width, line);
      for (int x = 0; wanted != nearest && x < width; ++x) line[x] += source[x] - inner[x];
    }
    float* middle = neighbours_.row(1);
    middle[-1] = 2 * middle[0] - middle[1];
    middle[width] = 2 * middle[width - 1] - middle[width - 2];
    loops().gradients->sift_planes({neighbours_.row(0), middle, neighbours_.row(2)}, width,
                                   gradients(y), gradients_.stride());
  }

  void fill_bin_row(int bin_row) {
    const int y = down_.pixels[bin_row], radius = triangle_.radius(), last = grey_.rows - 1;
    next_gradient_row_ = std::max(next_gradient_row_, y - radius);
    while (next_gradient_row_ <= std::min(y + radius, last))
      fill_gradient_row(next_gradient_row_++);
    sources_.clear();
    for (int d = -radius; d <= radius; ++d)
      sources_.push_back(gradients(std::clamp(y + d, 0, last)));

    float *down = blurred_.row(0), *both = blurred_.row(1), *out = bins(bin_row);
    for (int t = 0; t < kOrientations; ++t) {
      const int plane = t * gradients_.stride();
      triangle_.apply([&](int d) { return sources_[d + radius] + plane; }, grey_.columns, down);
      blurred_.extend(0, radius);
      triangle_.apply([&](int d) { return down + d; }, grey_.columns, both);
      for (std::size_t i = 0; i < across_.pixels.size(); ++i) {
        out[i * kOrientations + t] = both[across_.pixels[i]];
      }
    }
  }

  Grid<const float> grey_;
  const SiftSettings& settings_;
  BinCentres across_, down_;
  std::array<float, kBins * kBins> window_;
  Filter triangle_;
  Plane neighbours_, gradients_, blurred_;
  int kept_bin_rows_;
  Scratch<float> bins_;
  std::vector<const float*> sources_;
  int next_gradient_row_ = 0, next_bin_row_ = 0;
};

bool any_fit(Grid<const float> grey, const SiftSettings& settings) {
  check(settings);
  return settings.count(grey.rows) > 0 && settings.count(grey.columns) > 0;
}

}  // namespace

void check(const SiftSettings& settings) {
  require(settings.step >= 1 && settings.step <= 1000 && settings.bin_size >= 1 &&
              settings.bin_size <= 1000,
          "step and bin size must be 1 to 1,000");
}

void dense_sift(Grid<const float> grey, const SiftSettings& settings, float* descriptors) {
  if (!any_fit(grey, settings)) return;
  Describer describer(grey, settings);
  const std::size_t row_size = std::size_t(settings.count(grey.columns)) * kSiftSize;
  for (int row = 0; row < settings.count(grey.rows); ++row) {
    describer.describe(row, descriptors + row * row_size);
  }
}

void dense_sift(Grid<const float> grey, const SiftSettings& settings,
                const std::function<void(int, const float*)>& consume) {
  if (!any_fit(grey, settings)) return;
  Describer describer(grey, settings);
  const Scratch<float> descriptors(std::size_t(settings.count(grey.columns)) * kSiftSize);
  for (int row = 0; row < settings.count(grey.rows); ++row) {
    describer.describe(row, descriptors.data());
    consume(row, descriptors.data());
  }
}

void to_grey(Image image, float* grey) {
  require(image.channels == 1 || image.channels == 3, "an image has one channel or three");
  const std::uint8_t* pixel = image.data;
  if (image.channels == 1) {
    std::copy_n(pixel, image.cells(), grey);
    return;
  }
  // In integers, so that an RGB copy of a grey image gives exactly its values.
  for (std::size_t i = 0; i < image.cells(); ++i, pixel += 3) {
    grey[i] = float(19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2]) / 65536;
  }
}

}  // namespace ctxdet
