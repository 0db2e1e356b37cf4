#include "ctxdet/geometry.h"

#include <algorithm>
#include <cmath>

#include "utils/require.h"

namespace ctxdet {
namespace {

float log_above(double value, double least) { return std::log(float(std::max(value, least))); }

}  // namespace

void geometry_features(std::span<const RealBox> boxes, double width, double height,
                       float* features) {
  constexpr double kMaxOverhang = 0.5, kBorder = 0.01;
  constexpr double kMinSide = 0.004, kMinFooting = 0.05;  // keep the logarithms finite
  const auto share = [&](double edge, double side) {
    return std::clamp(edge / side, -kMaxOverhang, 1 + kMaxOverhang);
  };
  const double image_aspect = std::log(width / height);
  for (const RealBox& box : boxes) {
    const double x0 = share(box.x0, width), y0 = share(box.y0, height);
    const double x1 = share(box.x1, width), y1 = share(box.y1, height);
    const double log_width = log_above(x1 - x0, kMinSide),
                 log_height = log_above(y1 - y0, kMinSide);
    // On a ground plane, height grows in proportion to how far below the horizon a thing stands.
    const double height_for_footing = log_height - log_above(y1, kMinFooting);
    for (const double value : {x0 + x1, y0 + y1, y1, log_width + log_height,
                               log_width - log_height + image_aspect, height_for_footing}) {
      *features++ = float(value);
    }
    for (const double edge : {x0, y0, x1, y1}) *features++ = std::min(edge, 1 - edge) < kBorder;
  }
}

void size_features(std::span<const RealBox> boxes, std::span<const double> logits, double width,
                   double height, float* features) {
  require(logits.size() == boxes.size(), "each box needs a logit");
  constexpr double kMinSide = 0.002, kContactGap = 0.006, kMaxGap = 0.1;
  const double long_side = std::max(width, height);
  const auto contact = [&](double edge, double side) {
    const double gap = std::clamp(std::min(edge, side - edge) / long_side, 0.0, kMaxGap);
    return std::exp(float(-gap / kContactGap));
  };
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const auto [x0, y0, x1, y1] = boxes[i];
    for (const double side : {x1 - x0, y1 - y0}) {
      *features++ = log_above(side / long_side, kMinSide);
    }
    *features++ = float(logits[i]);
    for (const float value :
         {contact(x0, width), contact(y0, height), contact(x1, width), contact(y1, height)}) {
      *features++ = value;
    }
  }
}

}  // namespace ctxdet
