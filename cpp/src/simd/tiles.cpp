#include "simd/tiles.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

constexpr int kParts = kTile / kDoubles;  // vectors along a tile's side

// Reads a tile's cells by vectors. One that is not `Whole` reaches beyond the map.
template <class T, bool Whole>
struct Tile {
  const T* corner;
  std::ptrdiff_t stride;
  int rows, columns;
  Doubles level, floor;

  Tile(const Tiles& tiles, int j, int i)
      : corner(static_cast<const T*>(tiles.values) +
               kTile * (std::ptrdiff_t(j) * tiles.columns + i)),
        stride(tiles.columns),
        rows(tiles.rows - kTile * j),
        columns(tiles.columns - kTile * i),
        level(splat(tiles.level)),
        floor(splat(tiles.floor)) {}

  Doubles at(int y, int part) const {
    const int x = part * kDoubles;
    // In this order, max lets a NaN through.
    if (Whole) return max(floor, load_doubles(corner + y * stride + x) - level);
    if (y >= rows || x >= columns) return Doubles{};
    const Doubles values =
        as_doubles(load_first(corner + y * stride + x, min(columns - x, kDoubles)));
    return iota<double>() < double(columns - x) ? max(floor, values - level) : Doubles{};
  }
};

// Calls `use` with the quickest reader of tile [j][i].
template <class T, class Use>
[[gnu::always_inline]] inline void with_tile(const Tiles& tiles, int j, int i, Use use) {
  if (kTile * (j + 1) <= tiles.rows && kTile * (i + 1) <= tiles.columns) {
    use(Tile<T, true>(tiles, j, i));
  } else {
    use(Tile<T, false>(tiles, j, i));
  }
}

template <class T>
[[gnu::flatten]] void integrate_as(const Tiles tiles) {
  for (int j = 0; kTile * j < tiles.rows; ++j) {
    double* across = tiles.across + j * tiles.across_stride + 1;
    double* positive = tiles.positive + j * tiles.positive_stride + 1;
    // Each of these runs over the tiles so far in this row of tiles.
    Doubles total{}, positives{}, row_sums[kParts] = {};
    for (int i = 0; kTile * i < tiles.columns; ++i, across += kTile) {
      with_tile<T>(tiles, j, i, [&](const auto& tile) {
        Doubles rows[kTile] = {};
        for (int part = 0; part < kParts; ++part) {
          Doubles columns{}, own_positives{};
#pragma GCC unroll 8
          for (int y = 0; y < kTile; ++y) {
            const Doubles cells = tile.at(y, part), gains = max(cells, Doubles{});
            columns = y ? columns + cells : cells;
            own_positives = y ? own_positives + gains : gains;
            rows[y] = part ? rows[y] + cells : cells;
          }
          positives += own_positives;
          double* above = across + part * kDoubles;
          store(above + tiles.across_stride, load(above) + running_sums(columns, total));
        }
        double* down = tiles.down + (i + 1) * tiles.down_stride + kTile * j + 1;
        Doubles carry = splat(across[kTile - 1]);
        for (int part = 0; part < kParts; ++part) {
          row_sums[part] += sums_of(rows + part * kDoubles);
          store(down + part * kDoubles, running_sums(row_sums[part], carry));
        }
        positive[tiles.positive_stride + i] = positive[i] + sum_of(positives);
      });
    }
  }
}

// S over one tile: entry [y][x] is at the top left corner of that cell, or with `Ends` the top
// right.
struct Patch {
  alignas(kVectorBytes) double sums[kTile + 1][kTile];
};

template <class T, bool Ends>
inline void fill(Patch& patch, const Tiles& tiles, int j, int i) {
  const double* across = tiles.across + j * tiles.across_stride + kTile * i + Ends;
  const double* down = tiles.down + i * tiles.down_stride + kTile * j;
  with_tile<T>(tiles, j, i, [&](const auto& tile) {
    Doubles columns[kParts] = {};
    for (int part = 0; part < kParts; ++part) {
      store(patch.sums[0] + part * kDoubles, load(across + part * kDoubles));
    }
    for (int y = 1; y <= kTile; ++y) {
      Doubles carry = splat(down[y] - down[0]);
      for (int part = 0; part < kParts; ++part) {
        columns[part] += tile.at(y - 1, part);
        Doubles sums = running_sums(columns[part], carry);
        if (!Ends) sums -= columns[part];
        store(patch.sums[y] + part * kDoubles, sums + load(across + part * kDoubles));
      }
    }
  });
}

// Kadane's algorithm down the rows of the corner tiles, with a lane for each right edge.
template <class T>
[[gnu::flatten]] void sweep_as(const Tiles& tiles, const Box& frame, Incumbent& best) {
  const int last_i = frame.x1 - 1, last_j = frame.y1 - 1;
  const bool flat = frame.y0 == last_j;
  Patch patches[4];
  const auto &top_left = patches[0].sums, &top_right = patches[1].sums;
  const auto &bottom_left = patches[flat ? 0 : 2].sums, &bottom_right = patches[flat ? 1 : 3].sums;
  for (int k = 0; k < (flat ? 2 : 4); k += 2) {
    fill<T, false>(patches[k], tiles, k ? last_j : frame.y0, frame.x0);
    fill<T, true>(patches[k + 1], tiles, k ? last_j : frame.y0, last_i);
  }
  const int bottoms = min(kTile, tiles.rows - kTile * last_j);

  for (int part = 0; part < kParts; ++part) {
    const int lane0 = part * kDoubles;
    Doubles lowest[kTile], most[kTile];
    for (int left = 0; left < kTile; ++left) {
      lowest[left] = splat(kInfinity);
      most[left] = splat(-kInfinity);
    }
    const auto start_at = [&](int y) {
      const Doubles right = load(top_right[y] + lane0);
      for (int left = 0; left < kTile; ++left) {
        lowest[left] = min(lowest[left], right - top_left[y][left]);
      }
    };
    for (int y = 0; y < kTile && !flat; ++y) start_at(y);
    for (int y = 1; y <= bottoms; ++y) {
      if (flat) start_at(y - 1);
      const Doubles right = load(bottom_right[y] + lane0);
      for (int left = 0; left < kTile; ++left) {
        most[left] = max(most[left], (right - bottom_left[y][left]) - lowest[left]);
      }
    }

    const Doubles ends = iota<double>() + double(kTile * last_i + lane0 + 1);
    const unsigned on_map = above(splat(tiles.columns + 0.5), ends);
    int best_left = -1, best_right = 0;
    for (int left = 0; left < kTile; ++left) {
      const unsigned legal = on_map & above(ends, splat<double>(kTile * frame.x0 + left));
      for (unsigned bits = legal & above(most[left], splat(best.score)); bits; bits &= bits - 1) {
        const int lane = __builtin_ctz(bits);
        if (most[left][lane] > best.score) {
          best.score = most[left][lane];
          best_left = left;
          best_right = lane0 + lane;
        }
      }
    }
    if (best_left < 0) continue;

    const auto upper = [&](int y) { return top_right[y][best_right] - top_left[y][best_left]; };
    double found = -kInfinity;
    for (int bottom = 1, top = 0, next = 1; bottom <= bottoms; ++bottom) {
      for (; next < (flat ? bottom : kTile); ++next) top = upper(next) <= upper(top) ? next : top;
      const double sum =
          (bottom_right[bottom][best_right] - bottom_left[bottom][best_left]) - upper(top);
      if (sum > found) {
        found = sum;
        best.box = {kTile * frame.x0 + best_left, kTile * frame.y0 + top,
                    kTile * last_i + best_right + 1, kTile * last_j + bottom};
      }
    }
  }
}

// Copies the cells to where their running sums will stand.
template <class T>
[[gnu::flatten]] void copy_as(const Tiles tiles, const Box frame, bool turned, const Lines lines) {
  for (int j = frame.y0; j < frame.y1; ++j) {
    for (int i = frame.x0; i < frame.x1; ++i) {
      with_tile<T>(tiles, j, i, [&](const auto& tile) {
        for (int block = 0; block < kParts * kParts; ++block) {
          const int top = block / kParts * kDoubles, part = block % kParts;
          const std::ptrdiff_t y = kTile * (j - frame.y0) + top,
                               x = kTile * (i - frame.x0) + part * kDoubles;
          Doubles rows[kDoubles];
          for (int k = 0; k < kDoubles; ++k) rows[k] = tile.at(top + k, part);
          if (turned) transpose(rows);
          double* corner = lines.sums + 1 + (turned ? x * lines.stride + y : y * lines.stride + x);
          for (int k = 0; k < kDoubles; ++k) store(corner + k * lines.stride, rows[k]);
        }
      });
    }
  }
}

void lay_out(const Tiles& tiles, const Box& frame, bool turned, const Lines& given) {
  const Lines lines = given;
  (tiles.single ? copy_as<float> : copy_as<double>)(tiles, frame, turned, lines);
  const int filled = kTile * (turned ? frame.y1 - frame.y0 : frame.x1 - frame.x0);
  for (std::ptrdiff_t at = 0; at < lines.count * lines.stride; at += lines.stride) {
    double* sums = lines.sums + at;
    sums[0] = 0;
    Doubles carry{};
    for (int x = 0; x < lines.length; x += kGroup * kDoubles) {
      Doubles running[kGroup], gains[kGroup], losses[kGroup];
      for (int k = 0; k < kGroup; ++k) {
        const int own = x + k * kDoubles;
        const Doubles cells = own < filled ? load(sums + 1 + own) : Doubles{};
        store(sums + 1 + own, running[k] = running_sums(cells, carry));
        gains[k] = max(cells, Doubles{});
        losses[k] = gains[k] - cells;
      }
      static_assert(kGroup == 4);
      const Doubles after =
          alternate<1>(alternate<1>(running[0], running[1]), alternate<1>(running[2], running[3]));
      store(lines.low_starts + at + x / kGroup, after - sums_of<kGroup>(gains));
      store(lines.high_ends + at + x / kGroup, after + sums_of<kGroup>(losses));
    }
    store(sums + 1 + lines.length, carry);
  }
}

double kadane(const double* starts, const double* ends, std::ptrdiff_t stride, int count,
              double* sums, std::ptrdiff_t sums_stride) {
  Doubles running[kGroup] = {}, most[kGroup];
  for (Doubles& value : most) value = splat(-kInfinity);
  for (std::ptrdiff_t at = 0; at < count * stride; at += stride) {
    const Doubles end = load(ends + at);
    for (int k = 0; k < kGroup; ++k) {
      running[k] = max(running[k], Doubles{}) + (end - starts[at + k]);
      most[k] = max(most[k], running[k]);
    }
  }
  Doubles highest = most[0];
  for (int k = 0; k < kGroup; ++k) {
    store(sums + k * sums_stride, most[k]);
    highest = max(highest, most[k]);
  }
  return max_of(highest);
}

void integrate(const Tiles& tiles) {
  tiles.single ? integrate_as<float>(tiles) : integrate_as<double>(tiles);
}

void sweep(const Tiles& tiles, const Box& frame, Incumbent& best) {
  tiles.single ? sweep_as<float>(tiles, frame, best) : sweep_as<double>(tiles, frame, best);
}

}  // namespace

extern const TileLoops tiles{integrate, sweep, lay_out, kadane};

}  // namespace ctxdet::CTXDET_LEVEL
