#include "simd/pairs.h"

#include "simd/vec.h"

namespace ctxdet::CTXDET_LEVEL {
namespace {

struct Boxes {
  Floats x0, y0, x1, y1, area;

  Boxes(const PairColumns& all, int first)
      : x0(load(all.x0 + first)),
        y0(load(all.y0 + first)),
        x1(load(all.x1 + first)),
        y1(load(all.y1 + first)),
        area(load(all.area + first)) {}

  Floats shared(const PairColumns& all, int other) const {
    return max(min(x1, splat(all.x1[other])) - max(x0, splat(all.x0[other])), Floats{}) *
           max(min(y1, splat(all.y1[other])) - max(y0, splat(all.y0[other])), Floats{});
  }
  Floats iou(Floats shared, float other_area) const {
    return shared / max(area + other_area - shared, splat(1e-3f));
  }
};

// One summary, held in a register until it goes out of scope.
struct Running {
  float* home;
  Floats value{};

  ~Running() { store(home, value); }
  void raise(Ints where, Floats other) { value = where ? max(value, other) : value; }
  void add(Ints where, Floats other) { value = where ? value + other : value; }
};

void summarise(const PairColumns& given, int first, PairSummary& out) {
  const PairColumns all = given;
  const Boxes own(all, first);
  const Ints label = load(all.label + first), rank = load(all.rank + first);
  const Floats per_area = load(all.per_area + first);

  Running rival_iou{out.rival_iou}, rival_inside{out.rival_inside}, rival_around{out.rival_around},
      follower_iou{out.follower_iou}, rival_iou_weighted{out.rival_iou_weighted},
      rival_inside_weighted{out.rival_inside_weighted},
      rival_around_weighted{out.rival_around_weighted},
      follower_around_weighted{out.follower_around_weighted},
      stronger_iou_weighted{out.stronger_iou_weighted},
      weaker_iou_weighted{out.weaker_iou_weighted},
      other_inside_weighted{out.other_inside_weighted}, rivals_weighted{out.rivals_weighted},
      followers_weighted{out.followers_weighted}, followers{out.followers},
      class_around_weighted{out.class_around_weighted};
  Ints nearest{};
  for (int other = 0; other < all.count; ++other) {
    const float score = all.score[other];
    const Floats shared = own.shared(all, other), iou = own.iou(shared, all.area[other]);
    const Floats inside = shared * per_area, around = shared * all.per_area[other];
    const Ints same = label == all.label[other];
    const Ints stronger = rank > all.rank[other], weaker = rank < all.rank[other];

    stronger_iou_weighted.raise(~same & stronger, iou * score);
    weaker_iou_weighted.raise(~same & weaker, iou * score);
    other_inside_weighted.raise(~same, inside * score);
    if (!above(same ? shared : Floats{}, Floats{})) continue;

    const Ints rival = same & stronger, follower = same & weaker;
    nearest = (rival & (iou > rival_iou.value)) ? splat(other) : nearest;
    rival_iou.raise(rival, iou);
    rival_inside.raise(rival, inside);
    rival_around.raise(rival, around);
    rival_iou_weighted.raise(rival, iou * score);
    rival_inside_weighted.raise(rival, inside * score);
    rival_around_weighted.raise(rival, around * score);
    rivals_weighted.add(rival, iou * iou * score);
    follower_iou.raise(follower, iou);
    follower_around_weighted.raise(follower, around * score);
    followers_weighted.add(follower, iou * iou * score);
    followers.add(follower, iou * iou);
    class_around_weighted.add(rival | follower, around * around * score);
  }
  store(out.nearest_rival, nearest);
}

// Calls raise(other, highest) for each candidate, where `highest` is its class's and starts from
// 0. Then it sets most[kind][label][lane] to what finish(highest) leaves.
template <int Kinds, class Raise, class Finish>
inline void by_class(const PairColumns& all, float* most, std::ptrdiff_t kind_stride, Raise raise,
                     Finish finish) {
  for (int other = 0; other < all.count;) {
    const int label = all.label[other];
    Floats highest[Kinds] = {};
    for (; other < all.count && all.label[other] == label; ++other) raise(other, highest);
    finish(highest);
    for (int k = 0; k < Kinds; ++k)
      store(most + k * kind_stride + std::ptrdiff_t(label) * kPairLanes, highest[k]);
  }
}

void class_overlaps(const PairColumns& all, int first, float* most, std::ptrdiff_t kind_stride) {
  const Boxes own(all, first);
  const auto raise = [&](int other, Floats* highest) {
    *highest = max(*highest, own.iou(own.shared(all, other), all.area[other]) * all.score[other]);
  };
  by_class<1>(all, most, kind_stride, raise, [](Floats*) {});
}

void class_relations(const PairColumns& all, int first, float* most, std::ptrdiff_t kind_stride) {
  // Nearness is compared as a logarithm above this floor, below which its square would be denormal.
  constexpr float kFloor = -30;
  const Boxes own(all, first);
  const Floats per_area = load(all.per_area + first), scale = load(all.scale + first);
  const auto raise = [&](int other, Floats* highest) {
    const Floats weighted = own.shared(all, other) * all.score[other];
    const Floats dx = (own.x0 + own.x1) - (all.x0[other] + all.x1[other]);
    const Floats dy = (own.y0 + own.y1) - (all.y0[other] + all.y1[other]);
    const Floats apart = (dx * dx + dy * dy) / (own.area + all.area[other]);
    const Floats growth = scale - all.scale[other];
    highest[0] = max(highest[0], weighted);
    highest[1] = max(highest[1], weighted * all.per_area[other]);
    highest[2] = max(highest[2], (all.log_score[other] - kFloor) - 0.25f * apart - growth * growth);
  };
  by_class<3>(all, most, kind_stride, raise, [&](Floats* highest) {
    highest[0] *= per_area;
    highest[2] = exp(highest[2] + kFloor);
  });
}

int overlapping(const BoxColumns& all, int own, int end, double least, int* others) {
  const Doubles x0 = splat(all.x0[own]), y0 = splat(all.y0[own]), x1 = splat(all.x1[own]),
                y1 = splat(all.y1[own]), area = splat(all.area[own]);
  int count = 0;
  for (int first = own + 1; first < end; first += 64) {
    std::uint64_t found = 0;  // one word for many vectors leaves few branches to guess
    const int length = min(64, end - first);
    for (int k = 0, i = first; k < length; k += kDoubles, i += kDoubles) {
      const Doubles shared = max(min(x1, load(all.x1 + i)) - max(x0, load(all.x0 + i)), Doubles{}) *
                             max(min(y1, load(all.y1 + i)) - max(y0, load(all.y0 + i)), Doubles{});
      found |= std::uint64_t(above(shared, least * (area + load(all.area + i) - shared))) << k;
    }
    for (found &= ~std::uint64_t(0) >> (64 - length); found; found &= found - 1) {
      others[count++] = first + __builtin_ctzll(found);
    }
  }
  return count;
}

}  // namespace

extern const PairLoops pairs{kFloats, summarise, class_overlaps, class_relations, overlapping};

}  // namespace ctxdet::CTXDET_LEVEL
