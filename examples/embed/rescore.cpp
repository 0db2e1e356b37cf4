// Rescores and moves one image's boxes with a model that Python's `Rescorer.export` wrote, without
// Python.
//
//   rescore MODEL WIDTH HEIGHT [IMAGE.ppm] < BOXES
//
// Each line of the input and the output has x0, y0, x1, y1, the score and the class. Only a model
// that uses SIFT words needs the image, which is shrunk to at most `max_side()` pixels a side.
#include <ctxdet/rescorer.h>

#include <cstdio>
#include <iostream>
#include <sstream>

#include "ppm.h"

int main(int count, char** arguments) try {
  if (count != 4 && count != 5) {
    throw std::invalid_argument("usage: rescore MODEL WIDTH HEIGHT [IMAGE.ppm] < BOXES");
  }
  const auto rescorer = ctxdet::Rescorer::load(arguments[1]);
  const ctxdet::Size size{std::atof(arguments[2]), std::atof(arguments[3])};

  std::vector<ctxdet::Detection> candidates;
  std::vector<std::string> names;
  for (std::string line; std::getline(std::cin >> std::ws, line);) {
    auto& [box, score, label] = candidates.emplace_back();
    std::istringstream fields(line);
    fields >> box.x0 >> box.y0 >> box.x1 >> box.y1 >> score >> std::ws;
    if (!std::getline(fields, names.emplace_back(), '\r')) {
      throw std::invalid_argument("expected x0 y0 x1 y1 score class, not: " + line);
    }
    label = rescorer.label(names.back());
  }

  const ctxdet::RescoreOptions options{.move_boxes = true};
  const auto better = count == 5 && rescorer.max_side()
                          ? rescorer.rescore(size, Ppm(arguments[4], rescorer.max_side()).image(),
                                             candidates, options)
                          : rescorer.rescore(size, candidates, options);
  for (std::size_t i = 0; i < better.size(); ++i) {
    const auto& [box, score, label] = better[i];
    std::printf("%.4f %.4f %.4f %.4f %.9g %s\n", box.x0, box.y0, box.x1, box.y1, score,
                names[i].c_str());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
