#include "search/sparse.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

namespace ctxdet {
namespace {

constexpr double kMostKept = 0.6;

}  // namespace

template <class T>
std::optional<PackedMap> PackedMap::pack(const Grid<const T>& map) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  const int width = map.columns;
  // One line is enough to tell that a map is dense.
  const T* middle = map.row(map.rows / 2);
  if (std::count(middle, middle + width, T{0}) < (1 - kMostKept) / 2 * width) return std::nullopt;
  const std::vector<T> zeros(width);
  std::vector<int> rows, columns;
  for (int y = 0; y < map.rows; ++y) {
    if (std::memcmp(map.row(y), zeros.data(), width * sizeof(T)) != 0) rows.push_back(y);
  }
  if (rows.empty()) return std::nullopt;
  std::vector<Bits> seen(width);
  for (std::size_t done = 0; done < rows.size() && int(columns.size()) < width;) {
    // Looking after 1, 4, 16... rows lets a dense map leave early.
    const std::size_t end = std::min(rows.size(), std::max<std::size_t>(1, 4 * done));
    for (; done < end; ++done) {
      const T* row = map.row(rows[done]);
      for (int x = 0; x < width; ++x) seen[x] |= std::bit_cast<Bits>(row[x]);
    }
    columns.clear();
    for (int x = 0; x < width; ++x) {
      if (seen[x]) columns.push_back(x);
    }
    if (double(rows.size()) * columns.size() > kMostKept * map.cells()) return std::nullopt;
  }

  PackedMap packed(std::move(rows), std::move(columns));
  double* value = packed.values_.data();
  for (const int y : packed.rows_) {
    if (int(packed.columns_.size()) == width) {
      value = std::copy_n(map.row(y), width, value);
    } else {
      for (const int x : packed.columns_) *value++ = map.row(y)[x];
    }
  }
  return packed;
}

std::optional<PackedMap> PackedMap::of(const ScoreMap& map) {
  return std::visit([](const auto& grid) { return pack(grid); }, map);
}

}  // namespace ctxdet
