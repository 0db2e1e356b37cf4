#include "cues/cue.h"

#include "utils/require.h"

namespace ctxdet {

Cue::Cue(const Record& record, Measure measure)
    : record_(record), name_(record.value<std::string>("name")), measure_(std::move(measure)) {
  if (record.has("scales")) scales_ = record.array("scales");
  if (!record.has("components")) return;
  const Grid<const float> components = record.array("components");
  require(components.channels == 1, kDamaged);
  components_.emplace(components);
  const std::vector<float> zeros(components.columns);
  offsets_.resize(components.columns);
  components_->multiply({record.array("mean", components.rows, 1).data, 1, components.rows},
                        zeros.data(), offsets_.data());
  for (float& offset : offsets_) offset = -offset;
}

Rows Cue::operator()(const CueInput& input) const {
  Rows rows = measure_.rows(input);
  if (scales_) {
    require(scales_->size() == std::size_t(rows.length), kDamaged);
    for (float* row = rows.data(); row != rows.data() + rows.values.size(); row += rows.length) {
      for (int k = 0; k < rows.length; ++k) row[k] *= scales_->data[k];
    }
  }
  if (!components_) return rows;
  Rows shortened(rows.count, components_->columns());
  components_->multiply(rows.view(), offsets_.data(), shortened.data());
  return shortened;
}

}  // namespace ctxdet
