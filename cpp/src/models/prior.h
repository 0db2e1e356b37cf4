// A detector's scores on the scales that the cues and the score head take. Python's `Prior` says
// what the settings mean.
#pragma once

#include "models/record.h"

namespace ctxdet {

class Prior {
 public:
  Prior(std::string_view form, bool probabilities, double mean, double deviation);
  explicit Prior(const Record& record);

  // Margins have no scale of their own, so they count in deviations from their mean.
  double log_odds(double score) const;
  // In deviations from training's mean. Far ones count less and less.
  double standardised(double score) const;

  // These two are given `standardised(score)` too, which is slow to compute.
  double operator()(double score, double standardised) const;  // strictly rising
  double from_zero_to_one(double score, double standardised) const;

 private:
  enum class Form { kLog, kLogit, kMargin };

  Form form_;
  bool probabilities_;
  double mean_, deviation_;
};

// Far log-odds are compressed and not cut, so that they keep their order.
double probability(double log_odds);

}  // namespace ctxdet
