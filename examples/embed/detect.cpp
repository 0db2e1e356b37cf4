// Detects with a localizer that Python's `Localizer.export` wrote, without Python.
//
//   detect MODEL IMAGE.ppm...
//
// Prints a line for each box: the image's number, x0, y0, x1, y1, the score and the class.
#include <ctxdet/localizer.h>

#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

// A real program would bring its own decoder. Binary PPM needs none.
struct Ppm {
  int columns = 0, rows = 0;
  std::vector<std::uint8_t> pixels;

  Ppm(const std::string& path, int max_side) {
    std::ifstream file(path, std::ios::binary);
    std::string magic;
    int white = 0;
    file >> magic >> columns >> rows >> white;
    if (magic == "P6" && white == 255 && columns > 0 && rows > 0 && columns <= max_side &&
        rows <= max_side) {
      pixels.resize(std::size_t(3) * rows * columns);
      if (file.ignore().read(reinterpret_cast<char*>(pixels.data()), pixels.size())) return;
    }
    throw std::invalid_argument(path + " is not an 8-bit binary PPM of at most " +
                                std::to_string(max_side) + " pixels a side");
  }
};

}  // namespace

int main(int count, char** arguments) try {
  if (count < 3) throw std::invalid_argument("usage: detect MODEL IMAGE.ppm...");
  const auto localizer = ctxdet::Localizer::load(arguments[1]);
  for (int i = 2; i < count; ++i) {
    const Ppm image(arguments[i], localizer.max_side());
    for (const auto& [box, score, label] :
         localizer.detect({image.pixels.data(), image.rows, image.columns, 3})) {
      std::printf("%d %.4f %.4f %.4f %.4f %.9g %s\n", i - 2, box.x0, box.y0, box.x1, box.y1, score,
                  localizer.classes()[label].c_str());
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
