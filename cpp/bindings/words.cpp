#include "ctxdet/words.h"

#include "arrays.h"
#include "ctxdet/sift.h"

namespace ctxdet::bindings {

void bind_words(py::module_& module) {
  module.attr("COLOUR_WORDS") = kColourWords;

  module.def("to_grey", [](const Array<std::uint8_t>& pixels) {
    const Image image = grid_of(pixels, 2, 3);
    return computed<float>({image.rows, image.columns}, [&](float* out) { to_grey(image, out); });
  });

  module.def("dense_sift", [](const Array<float>& pixels, int step, int bin_size, bool root) {
    const auto grey = grid_of(pixels);
    const SiftSettings settings{step, bin_size, root};
    check(settings);
    return computed<float>({settings.count(grey.rows), settings.count(grey.columns), kSiftSize},
                           [&](float* out) { dense_sift(grey, settings, out); });
  });

  module.def("extract_descriptors",
             [](const Array<std::uint8_t>& pixels, int step, std::vector<int> bin_sizes) {
               const Image image = grid_of(pixels, 2, 3);
               const WordLayout layout{step, std::move(bin_sizes), false};
               check(layout);
               return computed<float>({layout.layers(), layout.cells(image.rows),
                                       layout.cells(image.columns), kSiftSize},
                                      [&](float* out) { extract_descriptors(image, layout, out); });
             });

  py::class_<Vocabulary>(module, "Codebook")
      .def(py::init([](const Array<float>& centres, const std::optional<Array<float>>& branches) {
        return branches ? Vocabulary(grid_of(centres), grid_of(*branches))
                        : Vocabulary(grid_of(centres));
      }))
      .def("assign",
           [](const Vocabulary& codebook, const Array<float>& descriptors) {
             const auto rows = grid_of(descriptors);
             return computed<std::int32_t>({rows.rows},
                                           [&](auto* out) { codebook.assign(rows, out); });
           })
      .def("extract_words", [](const Vocabulary& codebook, const Array<std::uint8_t>& pixels,
                               int step, std::vector<int> bin_sizes, bool colour) {
        const Image image = grid_of(pixels, 2, 3);
        const WordLayout layout{step, std::move(bin_sizes), colour};
        check(layout);
        return computed<Word>(
            {layout.cells(image.rows), layout.cells(image.columns), layout.layers()},
            [&](Word* out) { extract_words(image, layout, codebook, out); });
      });
}

}  // namespace ctxdet::bindings
