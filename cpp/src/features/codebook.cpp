#include "ctxdet/codebook.h"

#include <Eigen/Core>
#include <algorithm>
#include <limits>
#include <numeric>

#include "simd/loops.h"
#include "utils/require.h"
#include "utils/scratch.h"

namespace ctxdet {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Codebook::Codebook(Grid<const float> centres) : size_(centres.rows), dimension_(centres.columns) {
  require(size_ >= 1 && size_ <= 1'000'000 && dimension_ >= 1 && dimension_ <= 65'536,
          "a codebook has 1 to 1,000,000 centres of 1 to 65,536 numbers");
  const Eigen::Map<const Matrix> given(centres.data, size_, dimension_);
  require((given.array().abs() < 1e8f).all(), "a codebook's numbers must be finite, and below 1e8");
  const int rows = round_up(size_, kCentreBlock), columns = round_up(dimension_, kDimensionBlock);
  mean_.resize(columns);
  centred_.resize(std::size_t(rows) * columns);
  sums_.resize(rows);
  half_norms_.assign(rows, std::numeric_limits<float>::infinity());
  packed_.resize(centred_.size() / 16);

  Eigen::Map<Eigen::RowVectorXf> mean(mean_.data(), dimension_);
  auto centred =
      Eigen::Map<Matrix>(centred_.data(), rows, columns).topLeftCorner(size_, dimension_);
  for (int k = 0; k < size_; ++k) mean += given.row(k) / float(size_);
  centred = given.rowwise() - mean;
  step_ = std::max(centred.cwiseAbs().maxCoeff() / 127, 1e-30f);
  longest_ = centred.rowwise().norm().maxCoeff();
  Eigen::Map<Eigen::VectorXf>(half_norms_.data(), size_) = 0.5f * centred.rowwise().squaredNorm();
  Eigen::Map<Eigen::VectorXf>(sums_.data(), size_) =
      step_ * (centred.array() / step_).round().rowwise().sum();
  loops().assign->pack(job(), packed_.data());
}

Assignment Codebook::job() const {
  return {.size = size_,
          .padded_size = int(sums_.size()),
          .dimension = dimension_,
          .padded_dimension = int(mean_.size()),
          .mean = mean_.data(),
          .centred = centred_.data(),
          .sums = sums_.data(),
          .half_norms = half_norms_.data(),
          .packed = packed_.data(),
          .step = step_,
          .longest = longest_};
}

void Codebook::assign(Grid<const float> descriptors, std::int32_t* words) const {
  std::vector<int> rows(descriptors.rows);
  std::iota(rows.begin(), rows.end(), 0);
  assign_rows(descriptors, rows, words);
}

void Codebook::assign_rows(Grid<const float> descriptors, std::span<const int> rows,
                           std::int32_t* words) const {
  require(descriptors.columns == dimension_, "descriptors and centres differ in dimension");
  require(std::ranges::all_of(rows, [&](int row) { return row >= 0 && row < descriptors.rows; }),
          "the descriptors have no such row");
  const Scratch<float> shifted(kDescriptorBlock * mean_.size()),
      rounded(kDescriptorBlock * mean_.size()), scores(kDescriptorBlock * sums_.size());
  Assignment assignment = job();
  assignment.shifted = shifted.data();
  assignment.rounded = rounded.data();
  assignment.scores = scores.data();
  require(
      loops().assign->assign(assignment, descriptors.data, rows.data(), int(rows.size()), words),
      "descriptors must be finite, and below 1e8");
}

}  // namespace ctxdet
