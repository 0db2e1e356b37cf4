// The cues that pool a feature map over a box and the regions around it. Saved models depend on
// these numbers. Boxes are in cells, and must cover at least one.
#pragma once

#include <span>

#include "ctxdet/pooling.h"

namespace ctxdet {

// Scales each row to unit length. Histograms are square-rooted first, which makes their Euclidean
// distance Hellinger's.
void to_unit_vectors(Grid<float> sums, bool histograms);

// A region is described by the unit vector of its sum. Four regions that belong together are
// halved, which gives them unit length as one.
inline constexpr int kWindowRegions = 5, kEdgeRegions = 4, kShapeFeatures = 9;

// For each box, the box and then its quarters.
void window_features(const FeatureMap& map, std::span<const Box> boxes, float* features);

// For each box, the strips beside its left, top, right and bottom edges.
void edge_features(const FeatureMap& map, std::span<const Box> boxes, float* features);

// For each box: w, h, w^2, h^2 and w h, where w and h are 1 + log(its side / the map's long side);
// then whether its left, top, right and bottom edges are the map's.
void shape_features(const FeatureMap& map, std::span<const Box> boxes, float* features);

// The whole map as one region. Unless `unit_length`, vectors give their mean instead.
void image_features(const FeatureMap& map, bool unit_length, float* features);

}  // namespace ctxdet
