#include "search/sparse.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

namespace ctxdet {
namespace {

constexpr double kMostKept = 0.7;

}  // namespace

template <class T>
std::optional<PackedMap> PackedMap::pack(const Grid<const T>& map) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  const std::vector<T> zeros(map.columns);
  std::vector<int> rows, columns;
  for (int y = 0; y < map.rows; ++y) {
    if (std::memcmp(map.row(y), zeros.data(), map.columns * sizeof(T)) != 0) rows.push_back(y);
  }
  const auto too_full = [&] {
    return double(rows.size()) * columns.size() > kMostKept * map.cells();
  };
  std::vector<Bits> seen(map.columns);
  for (std::size_t done = 0; done < rows.size();) {
    // Looking after 1, 4, 16... rows lets a dense map leave early.
    for (const std::size_t end = std::min(rows.size(), std::max<std::size_t>(1, 4 * done));
         done < end; ++done) {
      const T* row = map.row(rows[done]);
      for (int x = 0; x < map.columns; ++x) seen[x] |= std::bit_cast<Bits>(row[x]);
    }
    columns.clear();
    for (int x = 0; x < map.columns; ++x) {
      if (seen[x]) columns.push_back(x);
    }
    if (too_full()) return std::nullopt;
  }
  if (rows.empty()) return std::nullopt;

  PackedMap packed(std::move(rows), std::move(columns));
  double* value = packed.values_.data();
  for (const int y : packed.rows_) {
    const T* row = map.row(y);
    for (const int x : packed.columns_) *value++ = row[x];
  }
  return packed;
}

std::optional<PackedMap> PackedMap::of(const ScoreMap& map) {
  return std::visit([](const auto& grid) { return pack(grid); }, map);
}

}  // namespace ctxdet
