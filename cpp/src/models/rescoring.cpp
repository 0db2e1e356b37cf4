#include "models/rescoring.h"

#include <algorithm>
#include <numeric>

#include "ctxdet/suppression.h"
#include "data/areas.h"
#include "utils/require.h"
#include "utils/sigmoid.h"

namespace ctxdet {
namespace {

constexpr double kSameObject = 0.5;                             // as an IoU
constexpr double kLeastLogOdds = -4, kLeastAddedScore = 0.002;  // before and after context

}  // namespace

std::vector<Detection> Joining::missed(std::span<const Detection> candidates,
                                       std::span<const Detection> opinion) const {
  const auto settings = [](int) {
    return Suppression{.max_iou = kSameObject, .voting_iou = kOpinionVotingIou};
  };
  std::vector<Detection> added;
  for (const Survivor& survivor : suppress_by_class(opinion, settings)) {
    const Detection& own = opinion[survivor.row];
    const auto finds_it = [&](const Detection& other) {
      return other.label == own.label && iou(other.box, survivor.box) > kSameObject;
    };
    if (own.score > kLeastLogOdds && std::ranges::none_of(candidates, finds_it)) {
      added.push_back({survivor.box, lowest_score - score_step * sigmoid(-own.score), own.label});
    }
  }
  return added;
}

Rescoring::Rescoring(const Record& model) : stage_(model.part("second_stage")) {
  const auto rescored = model.values<std::string>("classes");
  for (const std::string& name : stage_.classes()) {
    is_rescored_.push_back(std::ranges::find(rescored, name) != rescored.end());
  }
  if (!model.has("second_detector")) return;
  const Record second = model.part("second_detector");
  joining_ = {second.value<double>("lowest_score"), second.value<double>("score_step")};
}

bool Rescoring::rescores(int label) const {
  return label >= 0 && label < std::ssize(is_rescored_) && is_rescored_[label];
}

SecondStage::Result Rescoring::operator()(const ImageContext& image, Proposals proposals,
                                          RescoreOptions options, const OtherCues& other_cues,
                                          int threads) const {
  require(joining_ || !options.add_boxes,
          "only a second opinion adds boxes; fit the model on DINOv2 features");
  const std::span<const Detection> given = proposals.detections;
  std::vector<Detection> all;
  std::vector<int> proposers;
  if (joining_) {
    all.assign(given.begin(), given.end());
    std::ranges::copy(joining_->missed(given, image.opinion), std::back_inserter(all));
    proposers.resize(given.size(), 0);
    proposers.resize(all.size(), kDenseHead);
    proposals = {all, proposers};
  }
  auto [found, confidences] =
      stage_.apply(image, proposals, options.move_boxes, other_cues, threads);
  for (std::size_t i = 0; i < found.size(); ++i) {
    found[i].score =
        rescores(found[i].label) ? probability(found[i].score) : proposals.detections[i].score;
  }

  std::vector<std::size_t> added;
  for (std::size_t i = given.size(); options.add_boxes && i < found.size(); ++i) {
    if (rescores(found[i].label) && found[i].score >= kLeastAddedScore) added.push_back(i);
  }
  std::ranges::stable_sort(added, std::greater{},
                           [&found = found](auto i) { return found[i].score; });
  SecondStage::Result result{{found.begin(), found.begin() + given.size()},
                             {confidences.begin(), confidences.begin() + given.size()}};
  for (const std::size_t i : added) {
    result.detections.push_back(found[i]);
    result.confidences.push_back(confidences[i]);
  }
  return result;
}

}  // namespace ctxdet
