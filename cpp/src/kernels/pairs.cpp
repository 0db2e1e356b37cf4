#include "kernels/pairs.h"

#include "kernels/vec.h"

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
  const Floats per_area = 1 / own.area;

  Running rival_iou{out.rival_iou}, rival_inside{out.rival_inside}, rival_around{out.rival_around},
      follower_iou{out.follower_iou}, rival_iou_believed{out.rival_iou_believed},
      rival_inside_believed{out.rival_inside_believed},
      rival_around_believed{out.rival_around_believed},
      follower_around_believed{out.follower_around_believed},
      stronger_iou_believed{out.stronger_iou_believed},
      weaker_iou_believed{out.weaker_iou_believed},
      other_inside_believed{out.other_inside_believed}, rivals_believed{out.rivals_believed},
      followers_believed{out.followers_believed}, followers{out.followers},
      class_around_believed{out.class_around_believed};
  Ints nearest{};
  for (int other = 0; other < all.count; ++other) {
    const float belief = all.belief[other];
    const Floats shared = own.shared(all, other), iou = own.iou(shared, all.area[other]);
    const Floats inside = shared * per_area, around = shared * (1 / all.area[other]);
    const Ints same = label == all.label[other];
    const Ints stronger = rank > all.rank[other], weaker = rank < all.rank[other];

    stronger_iou_believed.raise(~same & stronger, iou * belief);
    weaker_iou_believed.raise(~same & weaker, iou * belief);
    other_inside_believed.raise(~same, inside * belief);
    if (!above(same ? shared : Floats{}, Floats{})) continue;

    const Ints rival = same & stronger, follower = same & weaker;
    nearest = rival & (iou > rival_iou.value) ? splat(other) : nearest;
    rival_iou.raise(rival, iou);
    rival_inside.raise(rival, inside);
    rival_around.raise(rival, around);
    rival_iou_believed.raise(rival, iou * belief);
    rival_inside_believed.raise(rival, inside * belief);
    rival_around_believed.raise(rival, around * belief);
    rivals_believed.add(rival, iou * iou * belief);
    follower_iou.raise(follower, iou);
    follower_around_believed.raise(follower, around * belief);
    followers_believed.add(follower, iou * iou * belief);
    followers.add(follower, iou * iou);
    class_around_believed.add(rival | follower, around * around * belief);
  }
  store(out.nearest_rival, nearest);
}

void by_class(const PairColumns& given, int first, float* most) {
  const PairColumns all = given;
  const Boxes own(all, first);
  for (int other = 0; other < all.count;) {
    const int label = all.label[other];
    float* row = most + std::ptrdiff_t(label) * kPairLanes;
    Floats highest = load(row);
    for (; other < all.count && all.label[other] == label; ++other) {
      highest = max(highest, own.iou(own.shared(all, other), all.area[other]) * all.belief[other]);
    }
    store(row, highest);
  }
}

}  // namespace

extern const PairKernels pairs{kFloats, summarise, by_class};

}  // namespace ctxdet::CTXDET_LEVEL
