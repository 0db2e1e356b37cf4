// Exact search for the best box of a score map: efficient subwindow search (Lampert, Blaschko and
// Hofmann, 2008) with the context ring of Blaschko and Lampert (2009).
//
//   score(box) = sum of `inside` less `threshold` over the box
//              + sum of `context` over its ring
//              + sum of each pyramid map over its part of the box
//              + loss_weight * (1 - best IoU with `truths`), if there are any
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <variant>
#include <vector>

#include "ctxdet/box.h"
#include "ctxdet/grid.h"

namespace ctxdet {

using ScoreMap = std::variant<Grid<const double>, Grid<const float>>;

inline constexpr std::int64_t kMaxMapCells = 64'000'000;  // over all of a score's maps
inline constexpr int kMaxMapSide = 100'000;

// Cuts the box into n x n parts, at x0 + floor(width * i / n) and likewise in y.
struct PyramidLevel {
  int n = 1;
  std::vector<ScoreMap> maps;  // n * n of them, in reading order
};

// All maps have one shape and finite values.
struct Score {
  ScoreMap inside;
  // The ring is the box grown by floor(theta * side + 0.5) both ways along each axis, cut to the
  // map, less the box.
  std::optional<ScoreMap> context;
  double theta = 0.7071067811865476;
  std::vector<PyramidLevel> pyramid;
  std::vector<RealBox> truths;
  double loss_weight = 1;
  double threshold = 0;
};

// Which boxes are legal.
struct Limits {
  int min_width = 1, min_height = 1;
  int max_width = kMaxMapSide, max_height = kMaxMapSide;
  double min_aspect = 0;  // of width / height
  double max_aspect = std::numeric_limits<double>::infinity();
  std::optional<Grid<const bool>> mask;                         // cells that no box may cover
  double min_score = -std::numeric_limits<double>::infinity();  // a box must score above this
};

enum class Bound {
  strips,  // exact sums along the edges, mass in the corners only; small sets are swept
  paper,   // Eq. 6: positive mass of the largest box plus negative mass of the smallest
};

struct Effort {
  Bound bound = Bound::strips;
  // Budgets for each box. Past either, the best box so far is returned with its gap.
  double seconds = std::numeric_limits<double>::infinity();
  std::int64_t splits = std::numeric_limits<std::int64_t>::max();
  std::function<void()> poll;  // called every 50 ms or so; throw from it to end the search
};

struct Found {
  Box box;
  double score;
  double gap;  // how far the optimum can lie above `score`; 0 unless a budget ran out
  std::int64_t splits;
};

// Up to `count` boxes, each the best legal one whose IoU with all before it is at most `max_iou`.
// Throws std::invalid_argument if the maps or settings break the conditions above.
std::vector<Found> best_boxes(const Score& score, int count, double max_iou,
                              const Limits& limits = {}, const Effort& effort = {});

// The legal box that no other outscores, beyond the rounding of double-precision sums.
std::optional<Found> best_box(const Score& score, const Limits& limits = {},
                              const Effort& effort = {});

}  // namespace ctxdet
