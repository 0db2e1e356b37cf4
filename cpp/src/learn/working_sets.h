// The bookkeeping around a QP solver, for the duals that Python's `solve_dual` states. It chooses a
// few variables, poses their subproblem, and takes the solver's answer as a step.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "ctxdet/grid.h"

namespace ctxdet {

class WorkingSets {
 public:
  // In OSQP's terms. P is its upper triangle, and A an identity over a row for each sign; both are
  // by columns. A sign's steps add up to 0.
  struct Subproblem {
    std::vector<double> p, q, a, lower, upper;
  };

  // The kernel is `kernel` plus the outer product of `linear`. It must outlive this.
  WorkingSets(Grid<const float> kernel, std::span<const double> linear, std::span<const int> signs,
              double total, int size);

  const std::vector<double>& amounts() const { return amounts_; }
  // For the negative sign and the positive, the gradient on its margin.
  const std::array<double, 2>& levels() const { return levels_; }
  // At the optimum, no variable that can fall has a higher gradient than one that can rise.
  double violation() const { return violation_; }

  Subproblem next();
  // Takes the last subproblem's solution and multipliers. The step is feasible, and never raises
  // the objective. Returns whether anything moved.
  bool step(std::span<const double> solution, std::span<const double> multipliers);

 private:
  int side(int variable) const { return signs_[variable] > 0; }
  bool is_free(int variable) const { return amounts_[variable] > 0 && amounts_[variable] < 1; }
  void move(std::span<const int> variables, std::span<const double> steps);
  void choose();
  void centre(std::vector<double>& rows) const;
  void keep_sums(std::vector<double>& targets) const;

  Grid<const float> kernel_;
  std::vector<double> linear_, signs_, amounts_, gradient_;
  std::array<double, 2> levels_{};
  double violation_ = 0;
  std::size_t size_;

  // Of the last subproblem, whose variables are steps over `unit_`.
  std::vector<int> chosen_;
  std::vector<double> hessian_, slope_;
  double unit_ = 1;
};

}  // namespace ctxdet
