// The vector loops of the polar descriptor.
#pragma once

#include <cstdint>

namespace ctxdet {

// Sums are padded to a multiple of this many bytes, and entries to the same count.
inline constexpr int kEntryBytes = 64;

// A sum of table entries: `offsets[first]` to `offsets[end - 1]`, on top of an earlier run's sum.
struct Run {
  int first, end;
  int base;  // the earlier run, or -1
};

// Adds one run's sum to a bin, or takes it away.
struct Contribution {
  int run;
  int sign;
};

template <class T, class Entry = T>
struct PolarJob {
  const Entry* table;
  int depth, dimension;  // an entry holds `dimension` sums, then their cells' count, then padding
  const std::int32_t* offsets;
  const Run* runs;
  int run_count;
  const Contribution* contributions;
  const int* bin_ends;  // where each bin's contributions end
  int bin_count;
  T* sums;  // room for an entry for each run, and one more
  float* descriptor;
};

// In row i it lies at `centre + factor * shifts[i]` cells. That row's entries start at offset
// `first + i * step`.
struct Curve {
  const double* shifts;
  double factor, centre;
  int columns, first, step;
};

// Loops along a curve may run this far past its end.
inline constexpr int kCurveSlack = 8;

struct PolarLoops {
  void (*half_chords)(double radius, const double* distances, int count, double* chords);
  // Writes, for each row, the offset of the entry that sums the cells left of the curve.
  void (*trace)(const Curve& curve, int count, std::int32_t* offsets);
  // Counts wrap around, which is harmless while every bin's true count fits.
  void (*of_counts)(const PolarJob<std::uint16_t>& job);
  void (*of_small_counts)(const PolarJob<std::uint16_t, std::uint8_t>& job);
  void (*of_floats)(const PolarJob<float>& job);
};

}  // namespace ctxdet
