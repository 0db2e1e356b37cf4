// Histograms of oriented gradients, in the form of Felzenszwalb et al. (2010), and their scan.
//
// A cell of 8 x 8 pixels has 18 signed orientations, 9 unsigned ones, 4 gradient energies, and a
// last number that is 1 in the padding around the image and 0 inside.
#pragma once

#include <vector>

#include "ctxdet/grid.h"

namespace ctxdet {

inline constexpr int kHogCell = 8;
inline constexpr int kHogSize = 32;

struct HogLevel {
  std::vector<float> features;
  int rows, columns;               // in cells, padding included
  double cell_width, cell_height;  // in pixels of the original image

  Grid<const float> grid() const { return {features.data(), rows, columns, kHogSize}; }
};

struct HogPyramid {
  double first_scale = 1;
  double scale_step = 1.2;            // each level is this much smaller than the one before
  int min_rows = 1, min_columns = 1;  // of the last level, padding not included
  int padding = 0;                    // cells on every side
};

std::vector<HogLevel> hog_levels(Image image, const HogPyramid& pyramid);

// Writes the filter's response wherever it fits: (rows - filter.rows + 1) x likewise in columns.
void hog_responses(Grid<const float> level, Grid<const float> filter, float* responses);

}  // namespace ctxdet
