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

Rounding round_descriptor(const Assignment& job, const float* descriptor, float* shifted,
                          Code* codes) {
  Floats lowest{}, highest{}, squares{};
  for (int d = 0; d < job.padded_dimension; d += kFloats) {
    const int left = job.dimension - d;
    const Floats given = left >= kFloats ? load(descriptor + d) : load_first(descriptor + d, left);
    const Floats value = given - load(job.mean + d);
    store(shifted + d, value);
    lowest = min(lowest, value);
    highest = max(highest, value);
    squares += value * value;
  }
  const float low = min_of(lowest), step = max((max_of(highest) - low) / kTop, 1e-30f);
  for (int d = 0; d < job.padded_dimension; d += kFloats) {
    const Ints code = __builtin_convertvector((load(shifted + d) - low) * (1 / step) + 0.5f, Ints);
    store(codes + d, narrowed(code));
  }
  // Each rounding error has a variance of step^2 / 12, and two scores are compared.
  const float variance =
      sum_of(squares) * job.step * job.step + step * step * job.longest * job.longest;
  return {low, step, 6 * __builtin_sqrtf(variance / 6)};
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

bool assign_block(const Assignment& job, const float* descriptors, int count, std::int32_t* words) {
  const std::ptrdiff_t width = job.padded_dimension;
  Code* codes = static_cast<Code*>(job.rounded);
  Rounding rounding[kDescriptorBlock];
  Floats best[kDescriptorBlock];
  const int rows = (count + kRows - 1) / kRows * kRows;
  for (int r = 0; r < rows; ++r) {
    rounding[r] =
        round_descriptor(job, descriptors + std::ptrdiff_t(min(r, count - 1)) * job.dimension,
                         job.shifted + r * width, codes + r * width);
    if (!(rounding[r].doubt < kInfinity)) return false;
    best[r] = splat(float(-kInfinity));
  }
  for (int r = 0; r < rows; r += kRows) {
    for (int panel = 0; panel < job.size; panel += kPanel) {
      score_tile(job, panel, codes + r * width, rounding + r, job.scores, best + r);
    }
    for (int i = r; i < min(count, r + kRows); ++i) {
      const float top = max_of(best[i]);
      words[i] =
          winner(job, job.shifted + i * width, job.scores + std::ptrdiff_t(i - r) * job.padded_size,
                 top - rounding[i].doubt - 1e-6f * abs(top) - 1e-37f);
    }
  }
  return true;
}

}  // namespace

extern const AssignLoops assign{pack, assign_block};

}  // namespace ctxdet::CTXDET_LEVEL
