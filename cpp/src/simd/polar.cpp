#include "simd/polar.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

void half_chords(double radius, const double* distances, int count, double* chords) {
  for (int i = 0; i < count; i += kDoubles) {
    const Doubles distance = load(distances + i);
    store(chords + i, sqrt(max((radius - distance) * (radius + distance), Doubles{})));
  }
}

void trace(const Curve& curve, int count, std::int32_t* offsets) {
  using Offsets = Vec<std::int32_t, kDoubles>;
  const auto [shifts, factor, centre, columns, first, step] = curve;
  Offsets ends = first + columns + step * __builtin_convertvector(iota<double>(), Offsets);
  for (int i = 0; i < count; i += kDoubles, ends += kDoubles * step) {
    const Doubles after = (columns + 0.5 - centre) - factor * load(shifts + i);
    const Doubles cells_after = clamp(after, Doubles{}, splat<double>(columns));
    store(offsets + i, ends - __builtin_convertvector(cells_after, Offsets));
  }
}

template <class T>
inline Vec<T> load_entry(const T* entry) {
  return load(entry);
}

inline Vec<std::uint16_t> load_entry(const std::uint8_t* entry) {
#if defined(__AVX512F__)
  return Vec<std::uint16_t>(_mm512_cvtepu8_epi16(load_as<__m256i>(entry)));
#elif defined(__AVX2__)
  return Vec<std::uint16_t>(_mm256_cvtepu8_epi16(load_as<__m128i>(entry)));
#else
  using Bytes = Vec<std::uint8_t, kLanes<std::uint16_t> >;
  return __builtin_convertvector(load_as<Bytes>(entry), Vec<std::uint16_t>);
#endif
}

// Fills `Vectors` vectors of every run's sum, from number `at` on.
template <int Vectors, class T, class Entry>
void sum_runs(const PolarJob<T, Entry>& job, int at) {
  constexpr int kStep = kLanes<T>;
  const Entry* table = job.table + at;
  T* sums = job.sums + at;
  const std::ptrdiff_t depth = job.depth;
  for (int r = 0; r < job.run_count; ++r) {
    const Run run = job.runs[r];
    Vec<T> total[Vectors] = {};
    if (run.base >= 0) {
      for (int v = 0; v < Vectors; ++v) total[v] = load(sums + run.base * depth + v * kStep);
    }
    for (int i = run.first; i < run.end; ++i) {
      const Entry* entry = table + job.offsets[i] * depth;
      for (int v = 0; v < Vectors; ++v) total[v] += load_entry(entry + v * kStep);
    }
    for (int v = 0; v < Vectors; ++v) store(sums + r * depth + v * kStep, total[v]);
  }
}

template <int Vectors, class T, class Entry>
void sum_bin(const PolarJob<T, Entry>& job, int first, int end, int at, T* bin) {
  Vec<T> total[Vectors] = {};
  for (int i = first; i < end; ++i) {
    const auto [run, sign] = job.contributions[i];
    const T* sum = job.sums + std::ptrdiff_t(run) * job.depth + at;
    for (int v = 0; v < Vectors; ++v) total[v] += T(sign) * load(sum + v * kLanes<T>);
  }
  for (int v = 0; v < Vectors; ++v) store(bin + at + v * kLanes<T>, total[v]);
}

template <class T, class Entry>
void describe(const PolarJob<T, Entry>& job) {
  constexpr int kStep = kLanes<T>;
  const int wide = job.depth / (4 * kStep) * (4 * kStep);
  for (int at = 0; at < wide; at += 4 * kStep) sum_runs<4>(job, at);
  for (int at = wide; at < job.depth; at += kStep) sum_runs<1>(job, at);

  T* __restrict bin = job.sums + std::ptrdiff_t(job.run_count) * job.depth;
  for (int b = 0, first = 0; b < job.bin_count; first = job.bin_ends[b++]) {
    for (int at = 0; at < wide; at += 4 * kStep) sum_bin<4>(job, first, job.bin_ends[b], at, bin);
    for (int at = wide; at < job.depth; at += kStep)
      sum_bin<1>(job, first, job.bin_ends[b], at, bin);
    const int dimension = job.dimension;
    const float scale = bin[dimension] > 0 ? 1.0f / bin[dimension] : 0;
    float* __restrict mean = job.descriptor + std::ptrdiff_t(b) * dimension;
    if (dimension < kFloats) {
      for (int d = 0; d < dimension; ++d) mean[d] = scale * bin[d];
      continue;
    }
    const auto convert = [&](int d) { store(mean + d, scale * load_floats(bin + d)); };
    for (int d = 0; d + kFloats < dimension; d += kFloats) convert(d);
    convert(dimension - kFloats);  // overlaps the one before, which beats a scalar tail
  }
}

}  // namespace

extern const PolarLoops polar{half_chords, trace, describe, describe, describe};

}  // namespace ctxdet::CTXDET_LEVEL
