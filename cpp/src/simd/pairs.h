// The vector loops over all pairs of an image's candidates. A lane holds one candidate.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ctxdet {

inline constexpr int kPairLanes = 16;  // at the widest level

// Columns of `count` candidates, padded to a multiple of kPairLanes.
struct PairColumns {
  int count;
  const float *x0, *y0, *x1, *y1, *area, *score;
  const float *per_area, *scale, *log_score;  // the scale is half the log of the area
  const std::int32_t *label, *rank;           // rank 0 is the strongest
};

// Over a candidate's rivals (stronger, of its class), followers (weaker, of its class) and others.
// `inside` is the share of its box that theirs covers, and `around` the share of theirs in its own.
// A name that ends in `_weighted` weighs each of them by its score.
struct PairSummary {
  using Lanes = float[kPairLanes];
  // Maxima.
  Lanes rival_iou, rival_inside, rival_around, follower_iou;
  Lanes rival_iou_weighted, rival_inside_weighted, rival_around_weighted, follower_around_weighted;
  Lanes stronger_iou_weighted, weaker_iou_weighted, other_inside_weighted;
  // Sums of squares.
  Lanes rivals_weighted, followers_weighted, followers, class_around_weighted;
  std::int32_t nearest_rival[kPairLanes];
};

// The same padding, in double precision.
struct BoxColumns {
  const double *x0, *y0, *x1, *y1, *area;
};

struct PairLoops {
  int lanes;
  // These are for `lanes` candidates from `first`.
  void (*summarise)(const PairColumns& columns, int first, PairSummary& summary);
  // These write most[kind][label][lane] for the labels that occur. Rows are kPairLanes long.
  using ByClass = void (*)(const PairColumns& columns, int first, float* most,
                           std::ptrdiff_t kind_stride);
  ByClass class_overlaps, class_relations;
  // Lists the boxes between `own` and `end` whose IoU with `own` is above `least`, and counts them.
  int (*overlapping)(const BoxColumns& boxes, int own, int end, double least, int* others);
};

}  // namespace ctxdet
