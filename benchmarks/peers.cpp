// The C++ rivals of the benchmarks, behind a C interface. peers.py compiles this for the host.
#include <dlib/image_processing.h>
#include <dlib/optimization/max_sum_submatrix.h>
#include <dlib/svm_threaded.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <queue>
#include <vector>

namespace {

// Single-precision summed-area tables of a map's positive and negative values.
struct Masses {
  int stride;
  std::vector<float> positive, negative;

  Masses(const double* map, int rows, int columns)
      : stride(columns + 1), positive((rows + 1) * stride), negative(positive.size()) {
    for (int y = 0; map && y < rows; ++y) {
      float up = 0, down = 0;
      for (int x = 0; x < columns; ++x) {
        const float value = float(map[y * columns + x]);
        const int at = (y + 1) * stride + x + 1;
        positive[at] = positive[at - stride] + (up += std::max(value, 0.0f));
        negative[at] = negative[at - stride] + (down += std::min(value, 0.0f));
      }
    }
  }

  float over(const std::vector<float>& table, int x0, int y0, int x1, int y1) const {
    if (x0 >= x1 || y0 >= y1) return 0;
    return table[y1 * stride + x1] - table[y1 * stride + x0] - table[y0 * stride + x1] +
           table[y0 * stride + x0];
  }
};

struct Set {
  float bound;
  std::array<std::int16_t, 4> low, high;  // x0, y0, x1, y1

  bool operator<(const Set& other) const { return bound < other.bound; }
};

using Rgb = dlib::array2d<dlib::rgb_pixel>;
using Scanner = dlib::scan_fhog_pyramid<dlib::pyramid_down<6>>;
using Detector = dlib::object_detector<Scanner>;

void fill(Rgb& image, const std::uint8_t* pixels, int rows, int columns) {
  image.set_size(rows, columns);
  std::copy_n(pixels, 3 * rows * columns, static_cast<std::uint8_t*>(dlib::image_data(image)));
}

}  // namespace

extern "C" {

double dlib_best_sum(const double* map, int rows, int columns, int repeats) {
  const auto values = dlib::mat(map, rows, columns);
  std::vector<dlib::rectangle> boxes;
  while (repeats--) boxes = dlib::max_sum_submatrix(values, 1);
  return boxes.empty() ? 0 : dlib::sum(dlib::subm(values, boxes[0]));
}

// Best-first search with the paper's bound, and nothing else. `context` may be null.
double lean_best_score(const double* map, const double* context, double theta, int rows,
                       int columns) {
  const Masses inside(map, rows, columns), ring(context, context ? rows : 0, context ? columns : 0);
  const auto bound = [&](const Set& set) {
    const auto& [l, t, r, b] = set.low;
    const auto& [L, T, R, B] = set.high;
    float total =
        inside.over(inside.positive, l, t, R, B) + inside.over(inside.negative, L, T, r, b);
    if (!context) return total;
    const auto grown = [&](const std::vector<float>& table, int x0, int y0, int x1, int y1) {
      const int dx = int(theta * std::max(0, x1 - x0) + 0.5),
                dy = int(theta * std::max(0, y1 - y0) + 0.5);
      return ring.over(table, std::max(0, x0 - dx), std::max(0, y0 - dy),
                       std::min(columns, x1 + dx), std::min(rows, y1 + dy));
    };
    return total + grown(ring.positive, l, t, R, B) + grown(ring.negative, L, T, r, b) -
           ring.over(ring.positive, L, T, r, b) - ring.over(ring.negative, l, t, R, B);
  };
  const std::int16_t width = columns, height = rows;
  std::priority_queue<Set> queue;
  queue.push({0, {0, 0, 1, 1}, {std::int16_t(width - 1), std::int16_t(height - 1), width, height}});
  for (;;) {
    const Set set = queue.top();
    queue.pop();
    int edge = 0;
    for (int i = 1; i < 4; ++i) {
      if (set.high[i] - set.low[i] > set.high[edge] - set.low[edge]) edge = i;
    }
    if (set.low[edge] == set.high[edge]) return set.bound;
    Set halves[] = {set, set};
    halves[0].high[edge] = (set.low[edge] + set.high[edge]) / 2;
    halves[1].low[edge] = halves[0].high[edge] + 1;
    for (Set& half : halves) {
      if (half.low[0] >= half.high[2] || half.low[1] >= half.high[3]) continue;
      half.bound = bound(half);
      queue.push(half);
    }
  }
}

// The plain loop, which the compiler vectorises.
[[gnu::optimize("fast-math")]] void looped_chi2(const float* x, const float* y, int rows,
                                                int columns, float* distances) {
  for (const float* a = x; a < x + std::size_t(rows) * columns; a += columns) {
    for (const float* b = y; b < y + std::size_t(rows) * columns; b += columns) {
      float sum = 0;
      for (int k = 0; k < columns; ++k)
        sum += (a[k] - b[k]) * (a[k] - b[k]) / (a[k] + b[k] + 1e-20f);
      *distances++ = sum;
    }
  }
}

// Scans a pyramid with a random filter of 10 x 10 cells, and returns the number of hits. The filter
// has the given rank in each plane, since dlib is quicker with separable ones.
int dlib_scan_hog(const std::uint8_t* pixels, int rows, int columns, int rank) {
  Rgb image;
  fill(image, pixels, rows, columns);
  Scanner scanner;
  scanner.set_detection_window_size(64, 64);
  static std::map<int, Scanner::fhog_filterbank> banks;
  if (!banks.count(rank)) {
    dlib::rand random;
    dlib::matrix<double, 0, 1> weights(scanner.get_num_dimensions());
    for (int start = 0; start < weights.size(); start += 100) {
      const dlib::matrix<double> down = dlib::randm(10, rank, random) - 0.5;
      const dlib::matrix<double> across = dlib::randm(rank, 10, random) - 0.5;
      dlib::set_rowm(weights, dlib::range(start, start + 99)) =
          dlib::reshape_to_column_vector(down * across);
    }
    banks[rank] = scanner.build_fhog_filterbank(weights);
  }
  scanner.load(image);
  std::vector<std::pair<double, dlib::rectangle>> hits;
  scanner.detect(banks[rank], hits, 1.5);
  return int(hits.size());
}

// `shapes` has (rows, columns) for each image. `boxes` has (image, x0, y0, x1, y1, ignored).
void* dlib_train_hog(const std::uint8_t* const* pixels, const int* shapes, int image_count,
                     const int* boxes, int box_count, int width, int height, double cost,
                     int threads) {
  dlib::array<Rgb> images(image_count);
  for (int i = 0; i < image_count; ++i)
    fill(images[i], pixels[i], shapes[2 * i], shapes[2 * i + 1]);
  std::vector<std::vector<dlib::rectangle>> objects(image_count), ignored(image_count);
  for (const int* box = boxes; box < boxes + 6 * box_count; box += 6) {
    (box[5] ? ignored : objects)[box[0]].emplace_back(box[1], box[2], box[3] - 1, box[4] - 1);
  }
  dlib::add_image_left_right_flips(images, objects, ignored);
  Scanner scanner;
  scanner.set_detection_window_size(width, height);
  dlib::structural_object_detection_trainer<Scanner> trainer(scanner);
  trainer.set_num_threads(threads);
  trainer.set_c(cost);
  trainer.set_epsilon(0.05);
  // dlib refuses boxes that its one window cannot match, so they become regions to ignore.
  const auto unmatched = dlib::remove_unobtainable_rectangles(trainer, images, objects);
  for (std::size_t i = 0; i < images.size(); ++i) {
    ignored[i].insert(ignored[i].end(), unmatched[i].begin(), unmatched[i].end());
  }
  return new Detector(trainer.train(images, objects, ignored));
}

// Writes (x0, y0, x1, y1, score) for up to `most` detections, and returns their number.
int dlib_detect_hog(void* detector, const std::uint8_t* pixels, int rows, int columns,
                    double* found, int most) {
  Rgb image;
  fill(image, pixels, rows, columns);
  std::vector<std::pair<double, dlib::rectangle>> boxes;
  (*static_cast<Detector*>(detector))(image, boxes, -1.5);
  const int count = std::min<int>(most, boxes.size());
  for (int i = 0; i < count; ++i) {
    const auto& [score, box] = boxes[i];
    const double row[] = {1.0 * box.left(), 1.0 * box.top(), box.right() + 1.0, box.bottom() + 1.0,
                          score};
    found = std::copy_n(row, 5, found);
  }
  return count;
}
}
