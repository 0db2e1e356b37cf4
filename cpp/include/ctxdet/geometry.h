// The cues that read a box alone, in an image of some width and height. Saved models depend on
// these numbers.
#pragma once

#include <span>

#include "ctxdet/box.h"

namespace ctxdet {

inline constexpr int kGeometryFeatures = 10, kSizeFeatures = 7;

// For each box, in shares of the image's sides: x0 + x1, y0 + y1, y1, and the logarithms of its
// area, its true aspect ratio and its height over y1; then whether each edge is at the border.
void geometry_features(std::span<const RealBox> boxes, double width, double height,
                       float* features);

// For each box, in shares of the image's long side: the logarithms of its width and its height; its
// logit; then each edge's contact with the border, which fades over a few pixels.
void size_features(std::span<const RealBox> boxes, std::span<const double> logits, double width,
                   double height, float* features);

}  // namespace ctxdet
