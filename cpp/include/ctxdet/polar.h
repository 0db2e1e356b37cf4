// The polar context descriptor (Zheng, Gong and Xiang, 2009, section 2).
//
// Circles around a box's centre, with radii in units of its shorter side, bound a disc and rings.
// Each ring is cut into sectors: the first is centred on the direction +x, and the rest follow
// towards +y. The bins are the disc, the rings' sectors from the inside out, and last the box.
// A bin holds the mean feature of the cells whose centres lie in it, or zeros if there are none;
// for words that is a histogram that sums to 1. The box always holds at least one cell.
#pragma once

#include <span>
#include <vector>

#include "ctxdet/pooling.h"

namespace ctxdet {

struct PolarLayout {
  int directions = 16;
  std::vector<double> radii{0.5, 1, 2};  // rising

  int bins() const { return 2 + directions * (int(radii.size()) - 1); }
};

// Throws std::invalid_argument unless there are 1 to 360 directions and 1 to 32 rising radii.
void check(const PolarLayout& layout);

// Writes bins() x dimension numbers for each box. Boxes are in the pixels of an image that the
// map's cells tile. A box costs time in proportion to its height, whatever its area.
void polar_descriptors(const FeatureMap& map, double image_width, double image_height,
                       std::span<const RealBox> boxes, const PolarLayout& layout,
                       float* descriptors);

}  // namespace ctxdet
