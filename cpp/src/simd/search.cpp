#include "simd/search.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

inline void pad(double* line, int last) {
  const Doubles end = splat(line[last]);
  for (int i = 0; i < kTablePad; i += kDoubles) {
    store(line + 1 - kTablePad + i, Doubles{});
    store(line + last + 1 + i, end);
  }
  line[-kTablePad] = 0;
}

double integrate_row(const double* values, int count, double* sums, double* positive,
                     std::ptrdiff_t stride) {
  Doubles sum_carry{}, positive_carry{}, total{};
  const auto step = [&](int x, Doubles v) {
    store(sums + stride + x + 1, load(sums + x + 1) + running_sums(v, sum_carry));
    total += abs(v);
    if (!positive) return;
    store(positive + stride + x + 1,
          load(positive + x + 1) + running_sums(max(v, Doubles{}), positive_carry));
  };
  int x = 0;
  for (; x + kDoubles <= count; x += kDoubles) step(x, load(values + x));
  if (x < count) step(x, load_first(values + x, count - x));
  pad(sums + stride, count);
  if (positive) pad(positive + stride, count);
  return sum_of(total);
}

double strip_maxima(const Strip* strips) {
  double total = 0;
  for (int side = 0; side < 4; ++side) {
    const auto [plus, minus, count] = strips[side];
    Doubles best = splat(-kInfinity);
    int i = 0;
    for (; i + kDoubles < count; i += kDoubles) best = max(best, load(plus + i) - load(minus + i));
    const Doubles tail = max(best, load(plus + i) - load(minus + i));
    total += max_of(iota<double>() < double(count - i) ? tail : best);
  }
  return total;
}

void fill_profiles(const Sweep& job, const int* offsets, int left) {
  int band = -1;
  for (int k = 0; k < job.term_count; ++k) {
    const Sweep::Term& term = job.terms[k];
    const bool starts_band = term.band != band;
    band = term.band;
    const int x0 = clamp(left + offsets[2 * k], -kTablePad, job.columns);
    const int x1 = clamp(left + offsets[2 * k + 1], -kTablePad, job.columns);
    for (int part = 0; part < 2; ++part) {
      const Sweep::Rows rows = job.rows[2 * band + part];
      const double* line = term.table + rows.first * job.stride;
      double* entry = job.profiles + std::ptrdiff_t(rows.entry) * kDoubles;
      for (int i = 0; i < rows.count; ++i, line += job.stride, entry += kDoubles) {
        const Doubles difference = load(line + x1) - load(line + x0);
        store(entry, starts_band ? difference : difference + load(entry));
      }
    }
  }
}

inline Doubles iou(Doubles left, double width, Sweep::Span span, const RealBox& other) {
  const double down =
      min<double>(span.top + span.height, other.y1) - max<double>(span.top, other.y0);
  if (down <= 0) return Doubles{};
  const Doubles across = min(left + width, splat(other.x1)) - max(left, splat(other.x0));
  const Doubles shared = max(across, Doubles{}) * down;
  return shared / (width * span.height + (other.x1 - other.x0) * (other.y1 - other.y0) - shared);
}

// Adds the loss to a vector of boxes that may beat the incumbent, and offers the legal ones.
inline void offer(const Sweep& job, int left, int width, Sweep::Span span, Doubles scores,
                  Incumbent& best) {
  const Doubles lefts = iota<double>() + double(left);
  if (job.truth_count) {
    Doubles overlap{};
    for (int i = 0; i < job.truth_count; ++i) {
      overlap = max(overlap, iou(lefts, width, span, job.truths[i]));
    }
    scores += job.loss_weight * (1.0 - overlap);
  }
  unsigned bits = above(scores, splat(best.score));
  for (int i = 0; bits && i < job.taken_count; ++i) {
    bits &= ~above(iou(lefts, width, span, job.taken[i]), splat(job.max_iou));
  }
  if (bits && job.masked) {
    const double* top = job.masked + span.top * job.stride + left;
    const double* bottom = top + span.height * job.stride;
    bits &= ~above(load(bottom + width) - load(bottom), load(top + width) - load(top));
  }
  for (; bits; bits &= bits - 1) {
    const int lane = __builtin_ctz(bits);
    if (scores[lane] > best.score) {
      best = {{left + lane, span.top, left + lane + width, span.top + span.height}, scores[lane]};
    }
  }
}

// `Bands` is 0 where the count is known only at run time.
template <int Bands>
void sweep_with(const Sweep& job, Incumbent& best) {
  const int bands = Bands ? Bands : job.band_count;
  const double most_loss = job.truth_count ? job.loss_weight : 0;
  const double* profiles = job.profiles;
  for (int w = 0; w < job.width_count; ++w) {
    const Sweep::Width width = job.widths[w];
    for (int left = width.first_left; left <= width.last_left; left += kDoubles) {
      fill_profiles(job, job.offsets + std::ptrdiff_t(2) * w * job.term_count, left);
      const unsigned in_set = (2u << min(width.last_left - left, kDoubles - 1)) - 1;
      const auto valid = iota<double>() <= double(width.last_left - left);
      Doubles to_beat = splat(best.score - most_loss);
      const int* entry = job.entries + std::ptrdiff_t(2) * bands * width.first_span;
      for (int s = width.first_span; s < width.end_span; ++s, entry += 2 * bands) {
        Doubles scores = load(profiles + entry[1]) - load(profiles + entry[0]);
        for (int b = 1; b < bands; ++b) {
          scores += load(profiles + entry[2 * b + 1]) - load(profiles + entry[2 * b]);
        }
        if (__builtin_expect(above(scores, to_beat) & in_set, 0)) {
          offer(job, left, width.width, job.spans[s], valid ? scores : splat(-kInfinity), best);
          to_beat = splat(best.score - most_loss);
        }
      }
    }
  }
}

void sweep(const Sweep& job, Incumbent& best) {
  switch (job.band_count) {
    case 1:
      return sweep_with<1>(job, best);
    case 2:
      return sweep_with<2>(job, best);
    case 3:
      return sweep_with<3>(job, best);
    default:
      return sweep_with<0>(job, best);
  }
}

}  // namespace

extern const SearchLoops search{kDoubles, integrate_row, strip_maxima, sweep};

}  // namespace ctxdet::CTXDET_LEVEL
