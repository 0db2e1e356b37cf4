#include "ctxdet/hog.h"

#include <algorithm>

#include "arrays.h"

namespace ctxdet::bindings {

void bind_hog(py::module_& module) {
  module.def("hog_levels", [](const Array<std::uint8_t>& pixels, double first_scale,
                              double scale_step, int min_rows, int min_columns, int padding) {
    const Image image = grid_of(pixels, 2, 3);
    const HogPyramid pyramid{first_scale, scale_step, min_rows, min_columns, padding};
    auto levels = without_gil([&] { return hog_levels(image, pyramid); });
    py::list results;
    for (HogLevel& computed_level : levels) {
      const auto* level = new HogLevel(std::move(computed_level));
      const py::capsule owner(level, [](void* held) { delete static_cast<HogLevel*>(held); });
      const Array<float> features({level->rows, level->columns, kHogSize}, level->features.data(),
                                  owner);
      results.append(py::make_tuple(features, level->cell_width, level->cell_height));
    }
    return results;
  });

  module.def("hog_responses", [](const Array<float>& features, const Array<float>& weights) {
    const auto level = grid_of(features, 3, 3), filter = grid_of(weights, 3, 3);
    return computed<float>({std::max(0, level.rows - filter.rows + 1),
                            std::max(0, level.columns - filter.columns + 1)},
                           [&](float* out) { hog_responses(level, filter, out); });
  });
}

}  // namespace ctxdet::bindings
