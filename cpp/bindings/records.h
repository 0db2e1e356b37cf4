// Python's records, detections and images as the core's.
#pragma once

#include "cues/measures.h"
#include "held_map.h"
#include "models/heads.h"

namespace ctxdet::bindings {

using NamedArrays = std::map<std::string, Array<float>>;
using Pair = std::array<double, 2>;

inline CueRows views_of(const NamedArrays& arrays, int least_axes, int most_axes) {
  CueRows views;
  for (const auto& [name, array] : arrays) views[name] = grid_of(array, least_axes, most_axes);
  return views;
}

// From its two halves, as Python's `flattened` gives them.
inline Record record_of(std::string_view json, const NamedArrays& arrays) {
  return {json, views_of(arrays, 1, 3), std::make_shared<NamedArrays>(arrays)};
}

template <class Model>
Model from_record(std::string_view json, const NamedArrays& arrays) {
  return Model(record_of(json, arrays));
}

// An image's size, and its map and opinion unless they are None: see Python's `image_context`.
class HeldImage {
 public:
  HeldImage(py::handle size, py::handle map, py::handle opinion) {
    const auto [width, height] = size.cast<Pair>();
    size_ = {width, height};
    if (!map.is_none()) {
      const auto [values, vocabulary, map_size] =
          map.cast<std::tuple<py::object, std::optional<int>, Pair>>();
      map_.emplace(values, vocabulary);
      map_size_ = {map_size[0], map_size[1]};
    }
    if (!opinion.is_none()) opinion_ = detections_of(opinion.cast<Columns>());
  }

  ImageContext context() const { return {size_, map_ ? &map_->map : nullptr, map_size_, opinion_}; }

 private:
  Size size_{}, map_size_{};
  std::optional<HeldMap> map_;
  std::vector<Detection> opinion_;
};

}  // namespace ctxdet::bindings
