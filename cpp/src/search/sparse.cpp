#include "search/sparse.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

#include "kernels/kernels.h"

namespace ctxdet {
namespace {

constexpr double kMostKept = 0.6;

bool any_positive(const double* values, int count) {
  return kernels().search->any_positive_double(values, count);
}
bool any_positive(const float* values, int count) {
  return kernels().search->any_positive_float(values, count);
}

// A box around all positive cells, found from the borders inwards. It has no rows if there are
// none.
template <class T>
Box around_positive(const Grid<const T>& map) {
  constexpr int kStep = 8;
  Box box{map.columns, 0, 0, map.rows};
  while (box.y0 < box.y1 && !any_positive(map.row(box.y0), map.columns)) ++box.y0;
  while (box.y0 < box.y1 && !any_positive(map.row(box.y1 - 1), map.columns)) --box.y1;
  for (int y = box.y0; y < box.y1 && box.x1 - box.x0 < map.columns; ++y) {
    const T* row = map.row(y);
    while (any_positive(row, box.x0)) box.x0 = std::max(0, box.x0 - kStep);
    box.x1 = std::max(box.x0, box.x1);
    while (any_positive(row + box.x1, map.columns - box.x1))
      box.x1 = std::min(map.columns, box.x1 + kStep);
  }
  return box;
}

}  // namespace

template <class T>
std::optional<PackedMap> PackedMap::pack(const Grid<const T>& map) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  const Box box = around_positive(map);
  if (box.y0 == box.y1) return std::nullopt;
  const int width = box.x1 - box.x0;
  const std::vector<T> zeros(width);
  std::vector<int> rows, columns;
  for (int y = box.y0; y < box.y1; ++y) {
    if (std::memcmp(map.at(y, box.x0), zeros.data(), width * sizeof(T)) != 0) rows.push_back(y);
  }
  std::vector<Bits> seen(width);
  for (std::size_t done = 0; done < rows.size() && int(columns.size()) < width;) {
    // Looking after 1, 4, 16... rows lets a dense map leave early.
    const std::size_t end = std::min(rows.size(), std::max<std::size_t>(1, 4 * done));
    for (; done < end; ++done) {
      const T* row = map.at(rows[done], box.x0);
      for (int x = 0; x < width; ++x) seen[x] |= std::bit_cast<Bits>(row[x]);
    }
    columns.clear();
    for (int x = 0; x < width; ++x) {
      if (seen[x]) columns.push_back(box.x0 + x);
    }
    if (double(rows.size()) * columns.size() > kMostKept * map.cells()) return std::nullopt;
  }

  PackedMap packed(std::move(rows), std::move(columns));
  double* value = packed.values_.data();
  for (const int y : packed.rows_) {
    if (int(packed.columns_.size()) == width) {
      value = std::copy_n(map.at(y, box.x0), width, value);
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
