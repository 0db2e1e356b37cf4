// A real program would bring its own decoder. Binary PPM needs none.
#pragma once

#include <ctxdet/pooling.h>

#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

class Ppm {
 public:
  Ppm(const std::string& path, int max_side) {
    std::ifstream file(path, std::ios::binary);
    std::string magic;
    int white = 0;
    file >> magic >> columns_ >> rows_ >> white;
    if (magic == "P6" && white == 255 && columns_ > 0 && rows_ > 0 && columns_ <= max_side &&
        rows_ <= max_side) {
      pixels_.resize(std::size_t(3) * rows_ * columns_);
      if (file.ignore().read(reinterpret_cast<char*>(pixels_.data()), pixels_.size())) return;
    }
    throw std::invalid_argument(path + " is not an 8-bit binary PPM of at most " +
                                std::to_string(max_side) + " pixels a side");
  }

  ctxdet::Image image() const { return {pixels_.data(), rows_, columns_, 3}; }

 private:
  int columns_ = 0, rows_ = 0;
  std::vector<std::uint8_t> pixels_;
};
