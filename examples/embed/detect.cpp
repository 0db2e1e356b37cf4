// Detects with a localizer that Python's `Localizer.export` wrote, without Python.
//
//   detect MODEL IMAGE.ppm...
//
// Prints a line for each box: the image's number, x0, y0, x1, y1, the score and the class.
#include <ctxdet/localizer.h>

#include <cstdio>

#include "ppm.h"

int main(int count, char** arguments) try {
  if (count < 3) throw std::invalid_argument("usage: detect MODEL IMAGE.ppm...");
  const auto localizer = ctxdet::Localizer::load(arguments[1]);
  for (int i = 2; i < count; ++i) {
    const Ppm file(arguments[i], localizer.max_side());
    for (const auto& [box, score, label] : localizer.detect(file.image())) {
      std::printf("%d %.4f %.4f %.4f %.4f %.9g %s\n", i - 2, box.x0, box.y0, box.x1, box.y1, score,
                  localizer.classes()[label].c_str());
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
