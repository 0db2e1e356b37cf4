#include <algorithm>

#include "ctxdet/geometry.h"
#include "cues/measures.h"
#include "utils/require.h"

namespace ctxdet {
namespace {

// Of the geometry: the centre's and the bottom's height, the area and the aspect ratio.
constexpr int kFirstPlace = 1, kPlaces = 4;
constexpr int kRates = 2;

// Each has a row for each label.
struct Typicality {
  Grid<const float> means, deviations, rates, affinities;

  Rows operator()(const CueInput& input) const {
    require(means.rows == input.class_count + 1, kDamaged);
    const auto& [boxes, labels, scores, logits] = input.candidates;
    Rows geometry(input.size(), kGeometryFeatures);
    geometry_features(boxes, input.image.size.width, input.image.size.height, geometry.data());

    std::vector<double> presence(means.rows);  // each class's highest squared score
    for (std::size_t i = 0; i < input.size(); ++i) {
      presence[labels[i]] = std::max(presence[labels[i]], scores[i] * scores[i]);
    }
    std::vector<int> present;
    for (int label = 0; label < means.rows; ++label) {
      if (presence[label] > 0) present.push_back(label);
    }

    Rows rows(input.size(), 1 + kRates + kPlaces + 2);
    float* out = rows.data();
    for (std::size_t i = 0; i < input.size(); ++i) {
      const int label = labels[i];
      *out++ = float(logits[i]);
      out = std::copy_n(rates.row(label), kRates, out);
      const float* place = geometry.view().row(int(i)) + kFirstPlace;
      for (int k = 0; k < kPlaces; ++k) {
        *out++ = (place[k] - means.row(label)[k]) / deviations.row(label)[k];
      }
      double company = 0, good_company = 0;
      for (const int other : present) {
        const double affinity = affinities.row(label)[other] * presence[other];
        company += affinity;
        good_company += std::max(affinity, 0.0);
      }
      *out++ = float(company);
      *out++ = float(good_company);
    }
    return rows;
  }
};

}  // namespace

Measure typicality_measure(const Record& cue) {
  const int labels = cue.array("means").rows;
  return {Measure::kBoxes,
          Typicality{cue.array("means", labels, kPlaces), cue.array("deviations", labels, kPlaces),
                     cue.array("rates", labels, kRates), cue.array("affinities", labels, labels)}};
}

}  // namespace ctxdet
