// Vectors of the widest kind that this translation unit is compiled for.
//
// Loops call only what is defined here and compiler builtins. An inline function from any other
// header could be emitted with wide instructions, and the linker might keep that copy for all.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace ctxdet::CTXDET_LEVEL {
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class T, int N>
struct VectorOf {
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
};
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);
template <class T, int N = kLanes<T>>
using Vec = typename VectorOf<T, N>::Type;

using Doubles = Vec<double>;
using Floats = Vec<float>;
using Ints = Vec<std::int32_t>;
constexpr int kDoubles = kLanes<double>;
constexpr int kFloats = kLanes<float>;
constexpr double kInfinity = __builtin_inf();
constexpr float kRounder = 0x1.8p23f;  // adding it leaves the nearest whole number in the low bits

template <class V, class T>
inline V load_as(const T* source) {
  V value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class T>
inline Vec<T> load(const T* source) {
  return load_as<Vec<T>>(source);
}

// The first `count` lanes; the rest are zero.
template <class T>
inline Vec<T> load_first(const T* source, int count) {
#if defined(__AVX512F__)
  return Vec<T>(
      _mm512_maskz_loadu_epi32((1u << (count > 0 ? count : 0) * (sizeof(T) / 4)) - 1, source));
#elif defined(__AVX2__)
  const Ints wanted = Ints{0, 1, 2, 3, 4, 5, 6, 7} < count * int(sizeof(T) / 4);
  return Vec<T>(_mm256_maskload_epi32(reinterpret_cast<const int*>(source), __m256i(wanted)));
#else
  Vec<T> value{};
  for (int lane = 0; lane < count; ++lane) value[lane] = source[lane];
  return value;
#endif
}

template <class V, class T>
inline void store(T* target, V value) {
  __builtin_memcpy(target, &value, sizeof value);
}

template <class T>
inline Vec<T> splat(T value) {
  return value - Vec<T>{};
}

template <class T>
inline Vec<T> iota() {
  Vec<T> value{};
  for (int lane = 0; lane < kLanes<T>; ++lane) value[lane] = T(lane);
  return value;
}

// For scalars and vectors alike.
template <class V>
inline V max(V a, V b) {
  return a > b ? a : b;
}
template <class V>
inline V min(V a, V b) {
  return a < b ? a : b;
}
template <class V>
inline V clamp(V value, V low, V high) {
  return min(max(value, low), high);
}

// Compilers turn the generic form into a comparison and a blend when one side is a constant.
#if defined(__AVX512F__)
#define CTXDET_X86(name, a, b) _mm512_maskz_##name(-1, a, b)
#elif defined(__AVX2__)
#define CTXDET_X86(name, a, b) _mm256_##name(a, b)
#elif defined(__SSE2__)
#define CTXDET_X86(name, a, b) _mm_##name(a, b)
#endif
#ifdef CTXDET_X86
inline Doubles max(Doubles a, Doubles b) { return CTXDET_X86(max_pd, a, b); }
inline Doubles min(Doubles a, Doubles b) { return CTXDET_X86(min_pd, a, b); }
inline Floats max(Floats a, Floats b) { return CTXDET_X86(max_ps, a, b); }
inline Floats min(Floats a, Floats b) { return CTXDET_X86(min_ps, a, b); }
#undef CTXDET_X86
#endif

template <class V>
inline V abs(V value) {
  return max(value, -value);
}

// The first lanes.
inline Doubles as_doubles(Doubles values) { return values; }
inline Doubles as_doubles(Floats values) {
  return __builtin_convertvector((load_as<Vec<float, kDoubles>>(&values)), Doubles);
}

inline Doubles load_doubles(const double* source) { return load(source); }
inline Doubles load_doubles(const float* source) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(-1, load_as<__m256>(source));
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(load_as<__m128>(source));
#else
  return Doubles{source[0], source[1]};
#endif
}

inline Floats load_floats(const float* source) { return load(source); }

inline Floats load_floats(const std::uint16_t* source) {
#if defined(__AVX512F__)
  const Ints wide = Ints(_mm512_maskz_cvtepu16_epi32(-1, load_as<__m256i>(source)));
#else
  const Ints wide = __builtin_convertvector((load_as<Vec<std::uint16_t, kFloats>>(source)), Ints);
#endif
  return __builtin_convertvector(wide, Floats);
}

inline Doubles sqrt(Doubles value) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_pd(-1, value);
#else
  for (int lane = 0; lane < kDoubles; ++lane) value[lane] = __builtin_sqrt(value[lane]);
  return value;
#endif
}

inline Floats sqrt(Floats value) {
#if defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(-1, value);
#elif defined(__AVX2__)
  return _mm256_sqrt_ps(value);
#else
  for (int lane = 0; lane < kFloats; ++lane) value[lane] = __builtin_sqrtf(value[lane]);
  return value;
#endif
}

// Within a unit or two in the last place, from exp(-80) to exp(80), where it levels off.
inline Floats exp(Floats x) {
  using Bits = Vec<std::uint32_t>;
  x = clamp(x, splat(-80.0f), splat(80.0f));
  const Floats shifted = x * 1.442695041f + kRounder, twos = shifted - kRounder;
  // log 2 is in two parts, of which the first multiplies exactly.
  const Floats rest = (x - twos * 0.693359375f) + twos * 2.12194440e-4f;
  Floats series = rest * (1.0f / 5040) + 1.0f / 720;
  constexpr float kTerms[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
  for (const float term : kTerms) series = series * rest + term;
  return Floats(Bits(series) + (Bits(shifted) << 23));
}

// 2 to the power x, for x up to 0, to 2 units in the last place. It is cheaper than `exp`.
inline Floats exp2(Floats x) {
  using Bits = Vec<std::uint32_t>;
  x = clamp(x, splat(-100.0f), Floats{});
  const Floats shifted = x + kRounder, rest = x - (shifted - kRounder);
  Floats series = rest * 0.00132647269f + 0.00967151266f;  // the minimax polynomial
  constexpr float kTerms[] = {0.0555073374f, 0.240222421f, 0.693146978f, 1};
  for (const float term : kTerms) series = series * rest + term;
  return Floats(Bits(series) + (Bits(shifted) << 23));
}

// One bit for each lane where a > b.
template <class V>
inline unsigned above(V a, V b) {
  [[maybe_unused]] constexpr bool wide = sizeof(a[0]) == sizeof(double);
#if defined(__AVX512F__)
  if constexpr (wide) return _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ);
  if constexpr (!wide) return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
#elif defined(__AVX2__)
  return wide ? _mm256_movemask_pd(__m256d(a > b)) : _mm256_movemask_ps(__m256(a > b));
#elif defined(__SSE2__)
  return wide ? _mm_movemask_pd(__m128d(a > b)) : _mm_movemask_ps(__m128(a > b));
#else
  unsigned bits = 0;
  for (unsigned lane = 0; lane < sizeof a / sizeof a[0]; ++lane)
    bits |= (a[lane] > b[lane]) << lane;
  return bits;
#endif
}

// Combines all lanes, by halves.
template <class V, class Combine>
inline auto reduce(V value, Combine combine) {
  using T = decltype(+value[0]);
  constexpr int half = sizeof(V) / sizeof(T) / 2;
  if constexpr (half == 1) {
    return combine(T(value[0]), T(value[1]));
  } else {
    struct Pair {
      Vec<T, half> low, high;
    };
    const Pair pair = __builtin_bit_cast(Pair, value);
    return reduce(combine(pair.low, pair.high), combine);
  }
}

template <class V>
inline auto sum_of(V value) {
  return reduce(value, [](auto a, auto b) { return a + b; });
}
template <class V>
inline auto max_of(V value) {
  return reduce(value, [](auto a, auto b) { return max(a, b); });
}
template <class V>
inline auto min_of(V value) {
  return reduce(value, [](auto a, auto b) { return min(a, b); });
}

// Running sums of the lanes on top of `carry`, which then holds the last of them in every lane.
inline Doubles running_sums(Doubles v, Doubles& carry) {
  const Doubles zero{};
#if defined(__AVX512F__)
  v += __builtin_shufflevector(v, zero, 8, 0, 1, 2, 3, 4, 5, 6);
  v += __builtin_shufflevector(v, zero, 8, 8, 0, 1, 2, 3, 4, 5);
  v += __builtin_shufflevector(v, zero, 8, 8, 8, 8, 0, 1, 2, 3);
#elif defined(__AVX2__)
  v += __builtin_shufflevector(v, zero, 4, 0, 1, 2);
  v += __builtin_shufflevector(v, zero, 4, 4, 0, 1);
#else
  v += __builtin_shufflevector(v, zero, 2, 0);
#endif
  const Doubles sums = v + carry;
  carry += v[kDoubles - 1];
  return sums;
}

// The even lanes of `a` and then of `b`, or with `Odd` the odd ones.
template <int Odd>
inline Doubles alternate(Doubles a, Doubles b) {
#if defined(__AVX512F__)
  return __builtin_shufflevector(a, b, Odd, Odd + 2, Odd + 4, Odd + 6, Odd + 8, Odd + 10, Odd + 12,
                                 Odd + 14);
#elif defined(__AVX2__)
  return __builtin_shufflevector(a, b, Odd, Odd + 2, Odd + 4, Odd + 6);
#else
  return __builtin_shufflevector(a, b, Odd, Odd + 2);
#endif
}

// Lane i is the sum of the i-th run of `Count` numbers in `Count` vectors.
template <int Count = kDoubles>
inline Doubles sums_of(const Doubles* vectors) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    const Doubles a = sums_of<Count / 2>(vectors), b = sums_of<Count / 2>(vectors + Count / 2);
    return alternate<0>(a, b) + alternate<1>(a, b);
  }
}

inline void transpose(Doubles (&rows)[kDoubles]) {
#pragma GCC unroll 3
  for (int size = 1; size < kDoubles; size *= 2) {
    Doubles dealt[kDoubles];
    for (int i = 0; i < kDoubles / 2; ++i) {
      dealt[i] = alternate<0>(rows[2 * i], rows[2 * i + 1]);
      dealt[i + kDoubles / 2] = alternate<1>(rows[2 * i], rows[2 * i + 1]);
    }
    for (int i = 0; i < kDoubles; ++i) rows[i] = dealt[i];
  }
}

}  // namespace
}  // namespace ctxdet::CTXDET_LEVEL
