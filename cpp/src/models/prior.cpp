#include "models/prior.h"

#include <algorithm>
#include <cmath>

#include "utils/require.h"
#include "utils/sigmoid.h"

namespace ctxdet {

Prior::Prior(std::string_view form, bool probabilities, double mean, double deviation)
    : form_(form == "log"     ? Form::kLog
            : form == "logit" ? Form::kLogit
                              : Form::kMargin),
      probabilities_(probabilities),
      mean_(mean),
      deviation_(deviation) {
  require(deviation > 0 && (form_ != Form::kMargin || form == "margin"), kDamaged);
}

Prior::Prior(const Record& record)
    : Prior(record.value<std::string>("form"), record.value<bool>("probabilities"),
            record.value<double>("mean"), record.value<double>("deviation")) {}

double Prior::log_odds(double score) const {
  constexpr double kEpsilon = 1e-7;  // keeps scores of exactly 0 and 1 finite, yet in order
  if (!probabilities_) return (score - mean_) / deviation_;
  const double within = std::clamp(score, 0.0, 1.0);
  return std::log((within + kEpsilon) / (1 - within + kEpsilon)) + (score - within);
}

double Prior::standardised(double score) const {
  constexpr double kFar = 12;  // deviations
  const double odds = log_odds(score);
  return kFar * std::asinh((probabilities_ ? (odds - mean_) / deviation_ : odds) / kFar);
}

double Prior::operator()(double score, double standardised) const {
  if (form_ != Form::kLog) return form_ == Form::kLogit ? standardised : score;
  const double odds = probabilities_ ? log_odds(score) : standardised;
  return std::min(odds, 0.0) - std::log1p(std::exp(-std::abs(odds)));
}

double Prior::from_zero_to_one(double score, double standardised) const {
  // Most candidates are false, so a margin gets a half at one deviation above the mean.
  return probabilities_ ? std::clamp(score, 0.0, 1.0) : sigmoid(2 * (standardised - 1));
}

double probability(double log_odds) {
  constexpr double kFarthest = 25;  // beyond it, neighbouring probabilities would round to the same
  const double limited = std::clamp(log_odds, -kFarthest, kFarthest);
  return sigmoid(limited == log_odds ? limited : limited + std::asinh(log_odds - limited));
}

}  // namespace ctxdet
