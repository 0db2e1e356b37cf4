#include "simd/assign.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

// A lane multiplies kDepth of a descriptor's codes (0 to 127) by a centre's (-127 to 127), and
// adds them up. Seven bits keep AVX2's 16-bit partial sums from saturating.
#if defined(__AVX512F__)
using Code = std::int8_t;
using Sums = Ints;
constexpr int kRows = 6, kColumns = 4;
inline Sums multiply_add(Sums sums, Sums descriptor, Sums centres) {
  // As assembly because GCC 12 copies the sums around the intrinsic.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(descriptor), "v"(centres));
  return sums;
}
#elif defined(__AVX2__)
using Code = std::int8_t;
using Sums = Ints;
constexpr int kRows = 4, kColumns = 2;
inline Sums multiply_add(Sums sums, Sums descriptor, Sums centres) {
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(descriptor), __m256i(centres));
  sums += Sums(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  asm("" : "+x"(sums));  // keeps GCC from regrouping the sums and spilling them
  return sums;
}
#else
using Code = float;
using Sums = Floats;
constexpr int kRows = 4, kColumns = 2;
inline Sums multiply_add(Sums sums, Sums descriptor, Sums centres) {
  return sums + descriptor * centres;
}
#endif

using Lane = decltype(+Sums{}[0]);
constexpr int kDepth = sizeof(Lane) / sizeof(Code);
constexpr int kPanel = kColumns * kFloats;  // centres that one tile covers
constexpr float kTop = 127;

inline Vec<Code, kFloats> narrowed(Ints codes) {
#if defined(__AVX2__) && !defined(__AVX512F__)  // where GCC would go lane by lane
  const __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(codes)),
                                         _mm256_extracti128_si256(__m256i(codes), 1));
  return Vec<Code, kFloats>(_mm_cvtsi128_si64(_mm_packs_epi16(halves, halves)));
#else
  return __builtin_convertvector(codes, Vec<Code, kFloats>);
#endif
}

// The layout is [panel][dimension / kDepth][centre of the panel][kDepth].
void pack(const Assignment& job, void* packed) {
  Code* code = static_cast<Code*>(packed);
  for (int panel = 0; panel < job.padded_size; panel += kPanel) {
    for (int d = 0; d < job.padded_dimension; d += kDepth) {
      for (int centre = panel; centre < panel + kPanel; ++centre) {
        const float* values = job.centred + std::ptrdiff_t(centre) * job.padded_dimension + d;
        for (int i = 0; i < kDepth; ++i) {
          const float scaled = values[i] / job.step;
          *code++ = Code(int(scaled + (scaled < 0 ? -0.5f : 0.5f)));
        }
      }
    }
  }
}

// A descriptor less the mean is about low + step * codes.
struct Rounding {
  float low, step;
  float doubt;  // how far below the best score the true winner's may lie
};

// Several descriptors go together, since each one's steps wait on each other.
void round_descriptors(const Assignment& given, const float* const* descriptors, float* shifted,
                       Code* codes, Rounding* rounding) {
  const Assignment job = given;  // a copy that the stores below cannot change
  const std::ptrdiff_t width = job.padded_dimension;
  Floats lowest[kRows] = {}, highest[kRows] = {}, squares[kRows] = {};
  const auto shift = [&](int d, auto read) {
    const Floats mean = load(job.mean + d);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Floats value = read(descriptors[r] + d) - mean;
      store(shifted + r * width + d, value);
      lowest[r] = min(lowest[r], value);
      highest[r] = max(highest[r], value);
      squares[r] += value * value;
    }
  };
  int d = 0;
  for (; d + kFloats <= job.dimension; d += kFloats) shift(d, load<float>);
  for (; d < width; d += kFloats) {
    shift(d, [&](const float* values) { return load_first(values, job.dimension - d); });
  }
  float scales[kRows], offsets[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    const float low = min_of(lowest[r]), step = max((max_of(highest[r]) - low) / kTop, 1e-30f);
    // Each rounding error has a variance of step^2 / 12, and two scores are compared.
    const float variance =
        sum_of(squares[r]) * job.step * job.step + step * step * job.longest * job.longest;
    rounding[r] = {low, step, 6 * __builtin_sqrtf(variance / 6)};
    scales[r] = 1 / step;
    offsets[r] = 0.5f - low * scales[r];
  }
  for (d = 0; d < width; d += kFloats) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Floats code = load(shifted + r * width + d) * scales[r] + offsets[r];
      store(codes + r * width + d, narrowed(__builtin_convertvector(code, Ints)));
    }
  }
}

void score_tile(const Assignment& job, int panel, const Code* codes, const Rounding* rounding,
                float* scores, Floats* best) {
  Sums sums[kRows][kColumns] = {};
  const Code* centres =
      static_cast<const Code*>(job.packed) + std::ptrdiff_t(panel) * job.padded_dimension;
  for (int d = 0; d < job.padded_dimension; d += kDepth, centres += kPanel * kDepth) {
    Sums columns[kColumns];
#pragma GCC unroll 8
    for (int c = 0; c < kColumns; ++c) columns[c] = load_as<Sums>(centres + c * kFloats * kDepth);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const Sums row = splat(load_as<Lane>(codes + r * job.padded_dimension + d));
#pragma GCC unroll 8
      for (int c = 0; c < kColumns; ++c) sums[r][c] = multiply_add(sums[r][c], row, columns[c]);
    }
  }
  const float *centre_sums = job.sums + panel, *half_norms = job.half_norms + panel;
  const std::ptrdiff_t stride = job.padded_size;
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    const float scale = rounding[r].step * job.step, low = rounding[r].low;
    Floats most = best[r];
#pragma GCC unroll 8
    for (int c = 0; c < kColumns; ++c) {
      const Floats score = __builtin_convertvector(sums[r][c], Floats) * scale +
                           (low * load(centre_sums + c * kFloats) - load(half_norms + c * kFloats));
      store(scores + r * stride + panel + c * kFloats, score);
      most = max(most, score);
    }
    best[r] = most;
  }
}

float distance(const Assignment& job, const float* shifted, int centre) {
  const float* values = job.centred + std::ptrdiff_t(centre) * job.padded_dimension;
  Floats squares{};
  for (int d = 0; d < job.padded_dimension; d += kFloats) {
    const Floats difference = load(shifted + d) - load(values + d);
    squares += difference * difference;
  }
  return sum_of(squares);
}

int winner(const Assignment& job, const float* shifted, const float* scores, float threshold) {
  int word = -1;
  float nearest = -1;  // not computed while there is only one contender
  for (int block = 0; block < job.size; block += kCentreBlock) {
    std::uint64_t bits = 0;
    for (int i = 0; i < min(kCentreBlock, job.size - block); i += kFloats) {
      bits |= std::uint64_t(above(load(scores + block + i), splat(threshold))) << i;
    }
    for (; bits; bits &= bits - 1) {
      const int contender = block + __builtin_ctzll(bits);
      if (word < 0) {
        word = contender;
        continue;
      }
      if (nearest < 0) nearest = distance(job, shifted, word);
      if (const float to_contender = distance(job, shifted, contender); to_contender < nearest) {
        nearest = to_contender;
        word = contender;
      }
    }
  }
  return word;
}

bool assign_rows(const Assignment& job, const float* descriptors, const int* rows, int count,
                 std::int32_t* words) {
  static_assert(kRows <= kDescriptorBlock);
  const std::ptrdiff_t width = job.padded_dimension;
  Code* codes = static_cast<Code*>(job.rounded);
  for (int first = 0; first < count; first += kRows) {
    const float* some[kRows];
    Rounding rounding[kRows];
    Floats best[kRows];
    for (int r = 0; r < kRows; ++r) {
      some[r] = descriptors + std::ptrdiff_t(rows[min(first + r, count - 1)]) * job.dimension;
      best[r] = splat(float(-kInfinity));
    }
    round_descriptors(job, some, job.shifted, codes, rounding);
    for (int panel = 0; panel < job.size; panel += kPanel) {
      score_tile(job, panel, codes, rounding, job.scores, best);
    }
    for (int r = 0; r < min(kRows, count - first); ++r) {
      if (!(rounding[r].doubt < kInfinity)) return false;
      const float top = max_of(best[r]);
      words[rows[first + r]] =
          winner(job, job.shifted + r * width, job.scores + std::ptrdiff_t(r) * job.padded_size,
                 top - rounding[r].doubt - 1e-6f * abs(top) - 1e-37f);
    }
  }
  return true;
}

}  // namespace

extern const AssignLoops assign{pack, assign_rows};

}  // namespace ctxdet::CTXDET_LEVEL
