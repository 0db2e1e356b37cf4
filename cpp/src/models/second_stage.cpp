#include "models/second_stage.h"

#include "ctxdet/cells.h"
#include "ctxdet/regions.h"
#include "utils/require.h"

namespace ctxdet {

SecondStage::SecondStage(const Record& record)
    : record_(record), box_head_(record.part("box_head")), score_head_(record.part("score_head")) {
  for (const Record& part : record.parts("cues")) {
    Cue& cue = cues_.emplace_back(Cue{part.value<std::string>("name"), false, {}});
    if (cue.name == "image") {
      cue.unit_length = part.value<bool>("unit_length");
    } else if (cue.name == "shape") {
      cue.scales = part.array("scales");
      require(cue.scales.size() == kShapeFeatures, kDamaged);
    } else if (cue.name != "window" && cue.name != "edges") {
      throw std::invalid_argument("the cue '" + cue.name + "' runs only in Python");
    }
  }
}

CueRows SecondStage::describe(const FeatureMap& map, double width, double height,
                              std::span<const RealBox> boxes,
                              std::vector<std::vector<float>>& storage) const {
  const auto [rows, columns, dimension] = shape_of(map);
  std::vector<Box> cells;
  for (const RealBox& box : boxes) {
    cells.push_back(snap_to_cells(box, {columns, rows, width / columns, height / rows}));
  }
  CueRows described;
  storage.resize(cues_.size());
  for (std::size_t i = 0; i < cues_.size(); ++i) {
    const Cue& cue = cues_[i];
    const auto room = [&](std::size_t count, int length) {
      storage[i].resize(count * length);
      described[cue.name] = {storage[i].data(), int(count), length};
      return storage[i].data();
    };
    if (cue.name == "window") {
      window_features(map, cells, room(cells.size(), kWindowRegions * dimension));
    } else if (cue.name == "edges") {
      edge_features(map, cells, room(cells.size(), kEdgeRegions * dimension));
    } else if (cue.name == "image") {
      image_features(map, cue.unit_length, room(1, dimension));
    } else {
      shape_features(map, cells, room(cells.size(), kShapeFeatures));
      for (std::size_t k = 0; k < storage[i].size(); ++k) {
        storage[i][k] *= cue.scales.data[k % kShapeFeatures];
      }
    }
  }
  return described;
}

std::vector<Detection> SecondStage::apply(const FeatureMap& map, double width, double height,
                                          std::vector<Detection> candidates) const {
  std::vector<RealBox> boxes;
  std::vector<double> priors;
  std::vector<int> labels;
  for (const auto& [box, score, label] : candidates) {
    boxes.push_back(box);
    priors.push_back(score);
    labels.push_back(label);
  }
  std::vector<std::vector<float>> storage;
  const double size[] = {width, height};
  box_head_(describe(map, width, height, boxes, storage), labels, {size, 1, 2}, boxes);
  const auto scores = score_head_(describe(map, width, height, boxes, storage), labels, priors);
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    candidates[i] = {boxes[i], scores.margins[i], labels[i]};
  }
  return candidates;
}

}  // namespace ctxdet
