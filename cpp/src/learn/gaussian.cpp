#include "ctxdet/gaussian.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "simd/loops.h"
#include "utils/require.h"
#include "utils/scratch.h"

namespace ctxdet {

GaussianSums::GaussianSums(Grid<const float> landmarks, float width, Grid<const float> coefficients)
    : dimension_(landmarks.columns),
      functions_(coefficients.rows),
      room_(round_up(landmarks.rows, kPanel)),
      factor_(-std::numbers::log2e / width) {
  require(width > 0, "the kernel's width must be positive");
  require(coefficients.columns == landmarks.rows, "each landmark needs a coefficient");
  landmarks_.resize(std::size_t(room_) * (dimension_ + 1));
  for (int j = 0; j < landmarks.rows; ++j) {
    float* entry = &landmarks_[std::size_t(j / kPanel) * (dimension_ + 1) * kPanel + j % kPanel];
    double length = 0;
    for (const float value : std::span(landmarks.row(j), dimension_)) {
      *entry = float(-2 * factor_ * value);
      entry += kPanel;
      length += double(value) * value;
    }
    *entry = float(factor_ * length);
  }
  coefficients_.resize(std::size_t(functions_) * room_);
  for (int k = 0; k < functions_; ++k) {
    std::copy_n(coefficients.row(k), landmarks.rows, coefficients_.data() + std::size_t(k) * room_);
  }
}

void GaussianSums::evaluate(Grid<const float> rows, std::span<const int> functions,
                            double* values) const {
  require(rows.columns == dimension_, "the rows and the landmarks differ in length");
  require(functions.size() == std::size_t(rows.rows) &&
              std::ranges::all_of(functions, [&](int k) { return k >= 0 && k < functions_; }),
          "each row needs the number of one of the functions");
  std::vector<int> columns(dimension_);
  for (int first = 0; first < rows.rows; first += kGaussianRows) {
    GaussianJob job{landmarks_.data(), room_, dimension_, float(factor_), columns.data(), {}, {}};
    for (int r = 0; r < kGaussianRows; ++r) {
      const int row = std::min(first + r, rows.rows - 1);
      job.rows[r] = rows.row(row);
      job.coefficients[r] = coefficients_.data() + std::size_t(functions[row]) * room_;
    }
    double sums[kGaussianRows];
    loops().gaussian->sums(job, sums);
    std::copy_n(sums, std::min(kGaussianRows, rows.rows - first), values + first);
  }
}

}  // namespace ctxdet
