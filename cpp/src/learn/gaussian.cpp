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
  std::vector<GaussianColumn> columns(dimension_);
  for (int first = 0; first < rows.rows; first += kGaussianRows) {
    GaussianJob job{landmarks_.data(), room_, dimension_, columns.data(), {}, {}, {}};
    const float* some[kGaussianRows];
    for (int r = 0; r < kGaussianRows; ++r) {
      const int row = std::min(first + r, rows.rows - 1);
      some[r] = rows.row(row);
      job.coefficients[r] = coefficients_.data() + std::size_t(functions[row]) * room_;
    }
    // Most columns of the cues by class are 0, since an image has few of the classes.
    GaussianColumn* end = columns.data();
    for (int d = 0; d < dimension_; ++d) {
      *end = {{some[0][d], some[1][d], some[2][d], some[3][d]}, d};
      float mass = 0;
      for (const float* row : some) mass += std::abs(row[d]);
      end += mass != 0;  // a branch here would often be guessed wrongly
    }
    job.columns_end = end;
    for (const GaussianColumn& column : std::span(columns.data(), end)) {
      for (int r = 0; r < kGaussianRows; ++r) job.lengths[r] += column.values[r] * column.values[r];
    }
    for (float& length : job.lengths) length = float(factor_ * length);
    double sums[kGaussianRows];
    loops().gaussian->sums(job, sums);
    std::copy_n(sums, std::min(kGaussianRows, rows.rows - first), values + first);
  }
}

}  // namespace ctxdet
