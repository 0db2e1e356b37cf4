// Every bin is bounded by arcs and rays. With sums along each row tabulated, the sum over a bin is
// the sum of the table along its right boundary less that along its left. Neighbouring bins share
// their boundaries, so each curve is walked once, in runs that end where it meets another.
#include "ctxdet/polar.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "features/add_cell.h"
#include "simd/loops.h"
#include "utils/require.h"
#include "utils/scratch.h"

namespace ctxdet {
namespace {

constexpr double kMaxTableBytes = 4.0 * (1 << 30);
constexpr std::size_t kFewBoxes = 16;

// The boundaries between sectors in the upper or the lower half of the plane, from left to right.
// The first and the last are level, and stand for the half's two ends.
struct Fan {
  std::vector<double> sines, slopes;  // slope: the step in x for each step away in y
  std::vector<int> sectors;           // of the wedge that follows each boundary
};

Fan fan_of(int directions, int half) {
  constexpr double pi = std::numbers::pi;
  const double turn = 2 * pi / directions;
  std::vector<double> angles{pi};
  for (int k = directions - 1; k >= 0; --k) {
    if (2 * k + 1 < directions) angles.push_back((k + 0.5) * turn);
  }
  angles.push_back(0);
  Fan fan;
  for (std::size_t i = 0; i < angles.size(); ++i) {
    const bool level = i == 0 || i + 1 == angles.size();
    fan.sines.push_back(level ? 0 : std::sin(angles[i]));
    fan.slopes.push_back(level ? std::cos(angles[i]) : 1 / std::tan(angles[i]));
    if (i > 0) {
      const int sector = int(0.5 * (angles[i - 1] + angles[i]) / turn + 0.5);
      fan.sectors.push_back((half == 0 ? sector : directions - sector) % directions);
    }
  }
  return fan;
}

// Lists the table entries along one box's curves. Which runs make up which bin is the same for
// every box, so that is worked out once.
class Planner {
 public:
  Planner(MapShape shape, double cell_width, double cell_height, const PolarLayout& layout)
      : shape_(shape),
        cell_width_(cell_width),
        cell_height_(cell_height),
        layout_(layout),
        circles_(int(layout.radii.size())),
        fans_{fan_of(layout.directions, 0), fan_of(layout.directions, 1)},
        edges_(int(fans_[0].sines.size())),
        left_count_(
            int(std::ranges::count_if(fans_[0].slopes, [](double slope) { return slope < 0; }))),
        runs(2 * circles_ * edges_ * 2 + 2),
        offsets(std::size_t(shape.rows) * (edges_ + 2 * circles_ + 2) + kCurveSlack),
        reaches_(shape.rows + kCurveSlack),
        shifts_(shape.rows + kCurveSlack) {
    std::vector<std::vector<Contribution>> bins(layout.bins());
    for (int half = 0; half < 2; ++half) {
      // Adds the part of the disc `circle` that lies between two boundaries.
      const auto add_wedge = [&](int bin, int circle, int left, int right, int sign) {
        for (const auto& [edge, side] : {std::pair{right, sign}, std::pair{left, -sign}}) {
          if (edge > 0 && edge < edges_ - 1)
            bins[bin].push_back({ray_run(half, edge, circle), side});
          bins[bin].push_back({arc_run(half, circle, edge), side});
        }
      };
      add_wedge(0, 0, 0, edges_ - 1, 1);
      for (int ring = 1; ring < circles_; ++ring) {
        for (int edge = 0; edge < edges_ - 1; ++edge) {
          const int bin = 1 + (ring - 1) * layout.directions + fans_[half].sectors[edge];
          add_wedge(bin, ring, edge, edge + 1, 1);
          add_wedge(bin, ring - 1, edge, edge + 1, -1);
        }
      }
    }
    bins.back() = {{int(runs.size()) - 1, 1}, {int(runs.size()) - 2, -1}};
    for (const auto& bin : bins) {
      contributions.insert(contributions.end(), bin.begin(), bin.end());
      bin_ends.push_back(int(contributions.size()));
    }
  }

  // Returns the entries that it listed.
  std::span<const std::int32_t> plan(const RealBox& box) {
    used_ = 0;
    centre_x_ = 0.5 * (box.x0 + box.x1) / cell_width_;
    const double centre_y = 0.5 * (box.y0 + box.y1) / cell_height_;
    const double unit = std::min(box.x1 - box.x0, box.y1 - box.y0);
    const int first_below = cells_before(centre_y, shape_.rows);
    plan_half(0, first_below, shape_.rows - first_below, centre_y, unit);
    plan_half(1, first_below - 1, first_below, centre_y, unit);
    plan_window(box);
    return std::span(offsets).first(used_);
  }

 private:
  // How many of a line's cells have their centres before `position`.
  static int cells_before(double position, int cells) {
    // Truncating from the far end rounds up.
    return cells - int(std::min(std::max(cells + 0.5 - position, 0.0), double(cells)));
  }

  // Along a ray, from the centre out to a circle.
  int ray_run(int half, int edge, int circle) const {
    return (2 * half * edges_ + edge) * circles_ + circle;
  }
  // Along a circle, from its pole to a ray. Runs are numbered in the order that they are summed.
  int arc_run(int half, int circle, int edge) const {
    const int order = edge < left_count_ ? left_count_ - 1 - edge : edge;
    return ((2 * half + 1) * circles_ + circle) * edges_ + order;
  }

  // Rows are counted away from the centre: down from `first_row` for half 0, up for half 1.
  void plan_half(int half, int first_row, int row_count, double centre_y, double unit) {
    const int step = half == 0 ? 1 : -1;
    const Fan& fan = fans_[half];
    const double nearest = step * (first_row + 0.5 - centre_y);
    const double rows_per_pixel = 1 / cell_height_;
    const auto rows_within = [&](double distance) {
      return cells_before(distance * rows_per_pixel + (0.5 - nearest), row_count);
    };
    const int farthest = rows_within(layout_.radii.back() * unit);
    for (int i = 0; i < farthest; ++i) reaches_[i] = (nearest + i) * cell_height_;
    // Lists one curve, which lies `factor * shifts[i]` pixels right of the centre in row i.
    const auto list = [&](int count, const std::vector<double>& shifts, double factor) {
      const int stride = shape_.columns + 1;
      loops_.trace({shifts.data(), factor / cell_width_, centre_x_, shape_.columns,
                    first_row * stride, step * stride},
                   count, &offsets[used_]);
      return std::exchange(used_, used_ + count);
    };

    for (int edge = 0; edge < edges_; ++edge) {
      const double slope = fan.slopes[edge], height = unit * fan.sines[edge];
      const int first = list(rows_within(layout_.radii.back() * height), reaches_, slope);
      Run run{first, first, -1};
      for (int circle = 0; circle < circles_; ++circle) {
        run.end = first + rows_within(layout_.radii[circle] * height);
        runs[ray_run(half, edge, circle)] = run;
        run = {run.end, run.end, ray_run(half, edge, circle)};
      }
    }
    for (int circle = 0; circle < circles_; ++circle) {
      const double radius = layout_.radii[circle] * unit;
      const int count = rows_within(radius);
      loops_.half_chords(radius, reaches_.data(), count, shifts_.data());
      for (const int side : {-1, 1}) {
        const int first = list(count, shifts_, side);
        Run run{first + count, first + count, -1};
        for (int edge = left_count_ - (side < 0); edge >= 0 && edge < edges_; edge += side) {
          run.first = first + rows_within(layout_.radii[circle] * (unit * fan.sines[edge]));
          runs[arc_run(half, circle, edge)] = run;
          run = {run.first, run.first, arc_run(half, circle, edge)};
        }
      }
    }
  }

  void plan_window(const RealBox& box) {
    const auto covered = [](double from, double to, int cells) {
      const int first = cells_before(from, cells), end = cells_before(to, cells);
      const int middle = int(std::clamp(0.5 * (from + to), 0.0, cells - 1.0));
      return first < end ? std::pair{first, end} : std::pair{middle, middle + 1};
    };
    const auto [x0, x1] = covered(box.x0 / cell_width_, box.x1 / cell_width_, shape_.columns);
    const auto [y0, y1] = covered(box.y0 / cell_height_, box.y1 / cell_height_, shape_.rows);
    Run* run = &runs[runs.size() - 2];
    for (const int x : {x0, x1}) {
      *run++ = {used_, used_ + y1 - y0, -1};
      for (int y = y0; y < y1; ++y) offsets[used_++] = y * (shape_.columns + 1) + x;
    }
  }

  const PolarLoops& loops_ = *loops().polar;
  MapShape shape_;
  double cell_width_, cell_height_;
  const PolarLayout& layout_;
  int circles_;
  Fan fans_[2];
  int edges_, left_count_;  // of a fan's boundaries: all, and those that lean left

 public:
  std::vector<Run> runs;
  std::vector<std::int32_t> offsets;
  std::vector<Contribution> contributions;
  std::vector<int> bin_ends;

 private:
  std::vector<double> reaches_, shifts_;
  double centre_x_ = 0;
  int used_ = 0;
};

template <class T, class Entry, class Map>
void describe_all(const Map& map, Planner& planner, std::span<const RealBox> boxes,
                  void (*describe)(const PolarJob<T, Entry>&), float* descriptors) {
  const auto [rows, columns, dimension] = shape_of(map);
  const int depth = round_up(dimension + 1, kEntryBytes / sizeof(T));
  require(double(rows) * (columns + 1) * depth * sizeof(Entry) <= kMaxTableBytes,
          "the feature map is too large: cells times dimension must stay under a billion");
  const Scratch<Entry> table(std::size_t(rows) * (columns + 1) * depth);
  // A few boxes read few entries, and writing the others would take most of the time.
  const bool few = boxes.size() <= kFewBoxes;
  std::vector<std::uint8_t> wanted(std::size_t(rows) * (columns + 1), !few);
  for (const RealBox& box : few ? boxes : boxes.first(0)) {
    for (const int offset : planner.plan(box)) wanted[offset] = true;
  }
  for (int y = 0; y < rows; ++y) {
    const std::size_t start = std::size_t(y) * (columns + 1);
    const std::uint8_t* marks = &wanted[start];
    if (std::count(marks, marks + columns + 1, true) == 0) continue;
    Entry* last = std::fill_n(&table[start * depth], depth, Entry{0}) - depth;
    for (int x = 0, next = 1; next <= columns; ++next) {
      if (!marks[next]) continue;
      Entry* entry = std::copy_n(last, depth, &table[(start + next) * depth]) - depth;
      int count = 0;
      for (; x < next; ++x) count += add_cell(map, y, x, entry);
      entry[dimension] += Entry(count);
      last = entry;
    }
  }

  const Scratch<T> sums((planner.runs.size() + 1) * depth);
  const int bins = int(planner.bin_ends.size());
  for (const RealBox& box : boxes) {
    planner.plan(box);
    describe({table.data(), depth, dimension, planner.offsets.data(), planner.runs.data(),
              int(planner.runs.size()), planner.contributions.data(), planner.bin_ends.data(), bins,
              sums.data(), descriptors});
    descriptors += std::size_t(bins) * dimension;
  }
}

}  // namespace

void check(const PolarLayout& layout) {
  const auto& radii = layout.radii;
  require(layout.directions >= 1 && layout.directions <= 360, "directions must be 1 to 360");
  require(!radii.empty() && radii.size() <= 32, "there must be 1 to 32 radii");
  for (std::size_t i = 0; i < radii.size(); ++i) {
    require(radii[i] > (i ? radii[i - 1] : 0) && radii[i] <= 1e6,
            "radii must be positive and rise");
  }
}

void polar_descriptors(const FeatureMap& map, double image_width, double image_height,
                       std::span<const RealBox> boxes, const PolarLayout& layout,
                       float* descriptors) {
  check(layout);
  check_map(map);
  constexpr double kFar = 1e12;
  require(image_width >= 1 && image_width < kFar && image_height >= 1 && image_height < kFar,
          "the image's size must be at least 1x1");
  for (const RealBox& box : boxes) {
    require(-kFar < box.x0 && box.x0 <= box.x1 && box.x1 < kFar && -kFar < box.y0 &&
                box.y0 <= box.y1 && box.y1 < kFar,
            "boxes must end after they start, within 1e12 pixels of the image");
  }
  if (boxes.empty()) return;
  const MapShape shape = shape_of(map);
  Planner planner(shape, image_width / shape.columns, image_height / shape.rows, layout);
  const PolarLoops& polar = *loops().polar;
  const auto* words = std::get_if<WordMap>(&map);
  if (words && words->words.size() <= UINT16_MAX) {
    // Walking the table waits on memory, so the narrower its entries the better.
    if (shape.columns * words->words.channels <= UINT8_MAX) {
      describe_all(*words, planner, boxes, polar.of_small_counts, descriptors);
    } else {
      describe_all(*words, planner, boxes, polar.of_counts, descriptors);
    }
  } else {
    std::visit(
        [&](const auto& m) { describe_all(m, planner, boxes, polar.of_floats, descriptors); }, map);
  }
}

}  // namespace ctxdet
