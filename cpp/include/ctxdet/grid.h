// A view of memory that the caller owns, laid out as [row][column][channel] without gaps.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ctxdet {

template <class T>
struct Grid {
  T* data = nullptr;
  int rows = 0;
  int columns = 0;
  int channels = 1;

  std::size_t cells() const { return std::size_t(rows) * columns; }
  std::size_t size() const { return cells() * channels; }
  T* row(int y) const { return at(y, 0); }
  T* at(int y, int x) const { return data + (std::size_t(y) * columns + x) * channels; }
};

using Image = Grid<const std::uint8_t>;  // grey (one channel) or RGB (three)

}  // namespace ctxdet
