// ctxdet's C++ interface behind a C one, to time it without the Python package.
#include <ctxdet/chi2.h>
#include <ctxdet/localizer.h>
#include <ctxdet/rescorer.h>
#include <ctxdet/search.h>
#include <ctxdet/sift.h>

extern "C" {

// Repeats the search, so that the cost of the call from Python vanishes.
double best_sum(const double* map, int rows, int columns, int repeats) {
  ctxdet::Score score;
  score.inside = ctxdet::Grid<const double>{map, rows, columns};
  double best = 0;
  while (repeats--) best = ctxdet::best_box(score)->score;
  return best;
}

void dense_sift(const float* grey, int rows, int columns, float* descriptors) {
  ctxdet::dense_sift({grey, rows, columns}, {}, descriptors);
}

void chi2_distances(const float* x, const float* y, int rows, int columns, float* distances) {
  ctxdet::chi2_distances({x, rows, columns}, {y, rows, columns}, distances);
}

// Loads the model on the first call.
double best_detection(const char* model, const std::uint8_t* pixels, int rows, int columns) {
  static const auto localizer = ctxdet::Localizer::load(model);
  return localizer.detect({pixels, rows, columns, 3}).at(0).score;
}

// Likewise. A row has a box, a score and a label.
double first_new_score(const char* model, int width, int height, const double (*rows)[6], int count,
                       int repeats) {
  static const auto rescorer = ctxdet::Rescorer::load(model);
  std::vector<ctxdet::Detection> found, better;
  for (const auto& [x0, y0, x1, y1, score, label] : std::span(rows, count)) {
    found.push_back({{x0, y0, x1, y1}, score, int(label)});
  }
  while (repeats--) better = rescorer.rescore({1.0 * width, 1.0 * height}, found);
  return better.at(0).score;
}
}
