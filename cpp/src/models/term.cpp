#include "models/term.h"

#include <Eigen/Core>
#include <algorithm>

#include "ctxdet/chi2.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr int kNone = -1;

auto row_of(Grid<const float> grid, int row) {
  return Eigen::Map<const Eigen::VectorXf>(grid.row(row), grid.columns);
}

}  // namespace

Term::Term(const Record& record, int class_count)
    : record_(record),
      kernel_(record.value<std::string>("kernel")),
      coefficients_(record.array("coefficients")),
      constants_(record.values<double>("constants")),
      function_of_class_(class_count, kNone) {
  const auto labels = record.values<int>("labels");
  require(std::ssize(labels) == coefficients_.rows && labels.size() == constants_.size(), kDamaged);
  for (int function = 0; function < coefficients_.rows; ++function) {
    require(labels[function] >= 0 && labels[function] < class_count, kDamaged);
    function_of_class_[labels[function]] = function;
  }
  require(coefficients_.channels == 1, kDamaged);
  if (kernel_ == "linear") return;
  if (kernel_ == "trees") {
    require(coefficients_.columns == 1, kDamaged);
    forest_.emplace(record.array("columns"), record.array("thresholds"), record.array("values"));
    return;
  }
  landmarks_ = record.array("landmarks");
  width_ = float(record.value<double>("width"));
  require(landmarks_.rows == coefficients_.columns && landmarks_.channels == 1 && width_ > 1e-9 &&
              (kernel_ == "gaussian" || kernel_ == "chi2"),
          kDamaged);
  if (kernel_ == "gaussian") gaussian_.emplace(landmarks_, width_, coefficients_);
}

bool Term::covers(int label) const {
  return label >= 0 && label < std::ssize(function_of_class_) && function_of_class_[label] != kNone;
}

void Term::add(Grid<const float> rows, std::span<const int> labels, double* values,
               int threads) const {
  const bool one_for_all = rows.rows == 1;
  require(one_for_all || rows.rows == std::ssize(labels), "each candidate needs a row");
  // The pairs of a row and a function to evaluate, and each candidate's pair.
  std::vector<int> functions, pair_of(labels.size(), kNone);
  functions.reserve(labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (!covers(labels[i])) continue;
    const int function = function_of_class_[labels[i]];
    const auto known = one_for_all ? std::ranges::find(functions, function) : functions.end();
    pair_of[i] = int(known - functions.begin());
    if (known == functions.end()) functions.push_back(function);
  }
  if (functions.empty()) return;

  std::vector<float> gathered;
  if (std::ssize(functions) != rows.rows) {
    gathered.resize(functions.size() * rows.columns);
    for (int i = 0; i < std::ssize(labels); ++i) {
      if (pair_of[i] == kNone) continue;
      std::copy_n(rows.row(one_for_all ? 0 : i), rows.columns,
                  gathered.data() + std::size_t(pair_of[i]) * rows.columns);
    }
    rows = {gathered.data(), int(functions.size()), rows.columns};
  }
  const std::vector<double> results = sums(rows, functions, threads);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (pair_of[i] != kNone) values[i] += results[pair_of[i]] + constants_[functions[pair_of[i]]];
  }
}

std::vector<double> Term::sums(Grid<const float> rows, std::span<const int> functions,
                               int threads) const {
  require(forest_ || rows.columns == (kernel_ == "linear" ? coefficients_ : landmarks_).columns,
          "the model was fitted on features of another dimension");
  std::vector<double> results(rows.rows);
  if (gaussian_) {
    gaussian_->evaluate(rows, functions, results.data());
  } else if (forest_) {
    forest_->evaluate(rows, results.data());
    for (int i = 0; i < rows.rows; ++i) results[i] *= *coefficients_.row(functions[i]);
  } else if (kernel_ == "chi2") {
    std::vector<float> values(std::size_t(rows.rows) * landmarks_.rows);
    chi2_distances(rows, landmarks_, values.data(), threads);
    exponentiate(values, width_);
    for (int i = 0; i < rows.rows; ++i) {
      const auto kernel_values = row_of({values.data(), rows.rows, landmarks_.rows}, i);
      results[i] =
          kernel_values.cast<double>().dot(row_of(coefficients_, functions[i]).cast<double>());
    }
  } else {
    for (int i = 0; i < rows.rows; ++i) {
      results[i] = row_of(rows, i).dot(row_of(coefficients_, functions[i]));
    }
  }
  return results;
}

}  // namespace ctxdet
