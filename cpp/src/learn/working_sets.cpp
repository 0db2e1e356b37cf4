#include "learn/working_sets.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "utils/require.h"

namespace ctxdet {
namespace {

constexpr double kSnap = 1e-9;      // from a bound, or from 0 for a multiplier
constexpr double kRounding = 1e-6;  // of the kernel, which could leave it indefinite
constexpr double kOvershoot = 1.5;  // of the best length, beyond which a step is shortened

// The `count` variables of highest priority so far, the lowest of them first.
class Leaders {
 public:
  explicit Leaders(std::size_t count) : count_(count) {}

  void offer(double priority, int variable) {
    if (heap.size() == count_) {
      if (!(priority > heap.front().first)) return;
      std::ranges::pop_heap(heap, std::greater{});
      heap.pop_back();
    }
    heap.emplace_back(priority, variable);
    std::ranges::push_heap(heap, std::greater{});
  }

  std::vector<std::pair<double, int>> heap;

 private:
  std::size_t count_;
};

}  // namespace

WorkingSets::WorkingSets(Grid<const float> kernel, std::span<const double> linear,
                         std::span<const int> signs, double total, int size)
    : kernel_(kernel),
      linear_(linear.begin(), linear.end()),
      signs_(signs.begin(), signs.end()),
      amounts_(signs.size()),
      gradient_(signs.size()),
      size_(size) {
  require(kernel.rows == std::ssize(signs) && kernel.columns == kernel.rows &&
              linear.size() == signs.size() && size > 0 && size <= kernel.rows,
          "the kernel needs a row and a column for each sign, and the set some of them");
  // It starts from those that the linear feature alone gets most wrong.
  std::vector<int> order(signs.size()), variables;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return signs[i] * linear[i]; });
  std::vector<double> starts;
  double left[] = {total, total};
  for (const int i : order) {
    if (!(left[side(i)] > 0)) continue;
    variables.push_back(i);
    left[side(i)] -= starts.emplace_back(std::min(left[side(i)], 1.0));
  }
  move(variables, starts);
}

void WorkingSets::move(std::span<const int> variables, std::span<const double> steps) {
  const std::size_t count = amounts_.size();
  std::vector<double> change(count);
  double along_linear = 0;
  for (std::size_t k = 0; k < variables.size(); ++k) {
    if (steps[k] == 0) continue;
    const int i = variables[k];
    double& amount = amounts_[i];
    amount += steps[k];
    if (std::abs(amount - 0.5) > 0.5 - kSnap) amount = std::round(amount);
    const float* row = kernel_.row(i);
    const double weight = signs_[i] * steps[k];
    for (std::size_t j = 0; j < count; ++j) change[j] += weight * row[j];
    along_linear += weight * linear_[i];
  }
  for (std::size_t i = 0; i < count; ++i) {
    gradient_[i] += signs_[i] * (change[i] + along_linear * linear_[i]);
  }

  violation_ = 0;
  for (const int own : {0, 1}) {
    double highest = -HUGE_VAL, lowest = HUGE_VAL, free_sum = 0, free_count = 0;
    for (int i = 0; i < int(count); ++i) {
      if (side(i) != own) continue;
      if (amounts_[i] > 0) highest = std::max(highest, gradient_[i]);
      if (amounts_[i] < 1) lowest = std::min(lowest, gradient_[i]);
      free_sum += is_free(i) ? gradient_[i] : 0;
      free_count += is_free(i);
    }
    if (std::isinf(highest) || std::isinf(lowest)) {  // none of this sign can move
      highest = lowest = std::isfinite(highest) ? highest : std::isfinite(lowest) ? lowest : 0;
    }
    levels_[own] = free_count ? free_sum / free_count : (highest + lowest) / 2;
    violation_ = std::max(violation_, highest - lowest);
  }
}

// Some of the worst offenders of each sign in each direction; then some of the last set's newest
// free variables, which stops zigzagging; then the worst of the rest.
void WorkingSets::choose() {
  std::vector<Leaders> by_kind(4, Leaders(std::max<std::size_t>(1, size_ / 8)));
  Leaders overall(size_);
  for (int i = 0; i < std::ssize(amounts_); ++i) {
    const double excess = gradient_[i] - levels_[side(i)];
    const double falling = amounts_[i] > 0 ? excess : -HUGE_VAL;
    const double rising = amounts_[i] < 1 ? -excess : -HUGE_VAL;
    by_kind[2 * side(i)].offer(falling, i);
    by_kind[2 * side(i) + 1].offer(rising, i);
    overall.offer(std::max(falling, rising), i);
  }
  const std::vector<int> last = std::exchange(chosen_, {});
  const auto add = [&](int variable) {
    if (chosen_.size() == size_ || std::ranges::count(chosen_, variable)) return;
    chosen_.push_back(variable);
  };
  for (const Leaders& leaders : by_kind) {
    for (const auto& [priority, variable] : leaders.heap) add(variable);
  }
  const std::size_t enough = chosen_.size() + size_ / 3;
  for (const int variable : last) {
    if (chosen_.size() < enough && is_free(variable)) add(variable);
  }
  std::ranges::sort_heap(overall.heap, std::greater{});
  for (const auto& [priority, variable] : overall.heap) add(variable);
  std::ranges::stable_partition(chosen_, [&](int own) { return !std::ranges::count(last, own); });
}

// Steps keep each sign's sum, so taking out each sign's mean changes only the conditioning.
// `rows` has one row for each chosen variable.
void WorkingSets::centre(std::vector<double>& rows) const {
  const std::size_t length = rows.size() / size_;
  std::vector<double> sums(2 * length);
  double counts[2] = {};
  for (std::size_t k = 0; k < size_; ++k) {
    const int own = side(chosen_[k]);
    for (std::size_t l = 0; l < length; ++l) sums[own * length + l] += rows[k * length + l];
    counts[own] += 1;
  }
  for (std::size_t k = 0; k < size_; ++k) {
    const int own = side(chosen_[k]);
    const double share = 1 / counts[own];
    for (std::size_t l = 0; l < length; ++l) rows[k * length + l] -= share * sums[own * length + l];
  }
}

WorkingSets::Subproblem WorkingSets::next() {
  choose();
  hessian_.resize(size_ * size_);
  slope_.clear();
  double largest = 0;
  for (std::size_t k = 0; k < size_; ++k) {
    const int i = chosen_[k];
    slope_.push_back(gradient_[i]);
    for (std::size_t l = 0; l <= k; ++l) {
      const int j = chosen_[l];
      const double entry = signs_[i] * signs_[j] * (kernel_.row(i)[j] + linear_[i] * linear_[j]);
      hessian_[k * size_ + l] = hessian_[l * size_ + k] = entry;
      largest = std::max(largest, std::abs(entry));
    }
  }
  centre(slope_);
  centre(hessian_);
  for (std::size_t k = 0; k < size_; ++k) {
    for (std::size_t l = 0; l < k; ++l) std::swap(hessian_[k * size_ + l], hessian_[l * size_ + k]);
  }
  centre(hessian_);

  // With slopes and curvatures near 1, the solver's settings mean the same in every round.
  std::vector<double> diagonal;
  double steepest = 1e-300;
  for (std::size_t k = 0; k < size_; ++k) {
    diagonal.push_back(hessian_[k * (size_ + 1)] += kRounding * largest + 1e-12);
    steepest = std::max(steepest, std::abs(slope_[k]));
  }
  std::ranges::nth_element(diagonal, diagonal.begin() + size_ / 2);
  const double curvature = diagonal[size_ / 2];
  unit_ = steepest / curvature;

  Subproblem problem;
  for (std::size_t k = 0; k < size_; ++k) {
    const int i = chosen_[k];
    for (std::size_t j = 0; j <= k; ++j) problem.p.push_back(hessian_[k * size_ + j] / curvature);
    problem.q.push_back(slope_[k] / steepest);
    problem.a.insert(problem.a.end(), {1.0, 1.0 - side(i), 1.0 * side(i)});
    problem.lower.push_back(-amounts_[i] / unit_);
    problem.upper.push_back((1 - amounts_[i]) / unit_);
  }
  problem.lower.resize(size_ + 2);
  problem.upper.resize(size_ + 2);
  return problem;
}

// Nudges them within 0 to 1, so that each sign's sum stays as it is. Those at a bound move last.
void WorkingSets::keep_sums(std::vector<double>& targets) const {
  for (const int own : {0, 1}) {
    double excess = 0;
    for (std::size_t k = 0; k < size_; ++k) {
      if (side(chosen_[k]) == own) excess += targets[k] - amounts_[chosen_[k]];
    }
    std::vector<double> rooms(size_);
    double total = 0;
    for (const bool may_leave_bounds : {false, true}) {
      for (std::size_t k = 0; k < size_; ++k) {
        const bool moves = may_leave_bounds || (targets[k] > 0 && targets[k] < 1);
        if (moves && side(chosen_[k]) == own) rooms[k] = excess > 0 ? targets[k] : 1 - targets[k];
      }
      total = std::accumulate(rooms.begin(), rooms.end(), 1e-300);
      if (total >= std::abs(excess)) break;
    }
    for (std::size_t k = 0; k < size_; ++k) targets[k] -= excess * rooms[k] / total;
  }
}

bool WorkingSets::step(std::span<const double> solution, std::span<const double> multipliers) {
  require(chosen_.size() == size_ && solution.size() == size_ && multipliers.size() == size_ + 2,
          "the answer must be to the last subproblem");
  // The solver only nears the constraints. Its multipliers say which bounds hold.
  std::vector<double> steps(size_);
  for (std::size_t k = 0; k < size_; ++k) {
    const double target = std::clamp(amounts_[chosen_[k]] + unit_ * solution[k], 0.0, 1.0);
    steps[k] = std::abs(multipliers[k]) > kSnap ? multipliers[k] > 0 : target;
  }
  keep_sums(steps);
  for (std::size_t k = 0; k < size_; ++k) steps[k] -= amounts_[chosen_[k]];

  double descent = 0, curvature = 0;
  for (std::size_t k = 0; k < size_; ++k) {
    descent -= slope_[k] * steps[k];
    curvature +=
        steps[k] * std::inner_product(steps.begin(), steps.end(), &hessian_[k * size_], 0.0);
  }
  if (!(descent > 0)) return false;
  if (curvature >= kOvershoot * descent) {
    for (double& own : steps) own *= descent / curvature;
  }
  move(chosen_, steps);
  return true;
}

}  // namespace ctxdet
