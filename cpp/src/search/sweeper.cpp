#include "search/sweeper.h"

namespace ctxdet {
namespace {

// The starts from which a box of this length ends within the set.
Interval starts(const Edges& edges, int length) {
  return {std::max(edges.start.low, edges.end.low - length),
          std::min(edges.start.high, edges.end.high - length)};
}

double pair_count(const Edges& edges) {
  const double overlap = std::max(0, 1 - edges.shortest());
  return double(edges.start.count()) * edges.end.count() - 0.5 * overlap * (overlap + 1);
}

}  // namespace

Sweeper::Sweeper(const Objective& objective)
    : objective_(objective),
      profiles_(objective.terms.size() * (objective.extent[kY] + 1) * loops().search->lanes) {
  for (const Term& term : objective.terms) {
    if (bands_.empty() || bands_.back() != term.reach[kY]) bands_.push_back(term.reach[kY]);
    terms_.push_back({term.table.sums(0), int(bands_.size()) - 1});
  }
}

double Sweeper::steps(const BoxSet& set) {
  const double widths = set[kX].longest() - std::max(1, set[kX].shortest()) + 1;
  const double vectors = std::max(widths, pair_count(set[kX]) / loops().search->lanes);
  return vectors * (pair_count(set[kY]) + 2 * (set[kY].start.count() + set[kY].end.count()));
}

// Chooses the table rows that each band's profile needs.
void Sweeper::plan_rows(const Edges& down, int shortest) {
  rows_.clear();
  int entry = 0;
  for (const Reach& band : bands_) {
    auto [tops, bottoms] = band.over(down, shortest, objective_.extent[kY]);
    tops.high = std::min(tops.high, bottoms.low - 1);  // overlapping rows form one unbroken run
    for (const Interval& rows : {tops, bottoms}) {
      rows_.push_back({rows.low, rows.count(), entry});
      entry += rows.count();
    }
  }
}

void Sweeper::plan_spans(const Edges& down, Interval heights) {
  const int extent = objective_.extent[kY], lanes = loops().search->lanes;
  const std::size_t stride = 2 * bands_.size();
  first_span_.assign(1, 0);
  for (int height = heights.low; height <= heights.high; ++height) {
    first_span_.push_back(first_span_.back() + starts(down, height).count());
  }
  spans_.resize(first_span_.back());
  entries_.resize(stride * spans_.size());
  for (int height = heights.low; height <= heights.high; ++height) {
    const Interval tops = starts(down, height);
    const int first = first_span_[height - heights.low];
    for (int i = 0; i < tops.count(); ++i) spans_[first + i] = {tops.low + i, height};
    for (std::size_t band = 0; band < bands_.size(); ++band) {
      const Interval offsets = bands_[band].offsets(height, extent);
      const int top_shift = rows_[2 * band].entry - rows_[2 * band].first;
      const int bottom_shift = rows_[2 * band + 1].entry - rows_[2 * band + 1].first;
      int* entry = &entries_[stride * first + 2 * band];
      for (int top = tops.low; top <= tops.high; ++top, entry += stride) {
        entry[0] = lanes * (top_shift + std::max(0, top + offsets.low));
        entry[1] = lanes * (bottom_shift + std::min(extent, top + offsets.high));
      }
    }
  }
}

void Sweeper::plan_widths(const Edges& across, Interval heights) {
  widths_.clear();
  offsets_.clear();
  const int widest = std::min(across.longest(), objective_.limits.max_width);
  for (int width = std::max(across.shortest(), objective_.limits.min_width); width <= widest;
       ++width) {
    const Interval legal = objective_.heights(width), lefts = starts(across, width);
    const int low = std::max(legal.low, heights.low), high = std::min(legal.high, heights.high);
    if (low > high) continue;
    widths_.push_back({width, lefts.low, lefts.high, first_span_[low - heights.low],
                       first_span_[high + 1 - heights.low]});
    for (const Term& term : objective_.terms) {
      const Interval offsets = term.reach[kX].offsets(width, objective_.extent[kX]);
      offsets_.push_back(offsets.low);
      offsets_.push_back(offsets.high);
    }
  }
}

void Sweeper::sweep(const BoxSet& set, Incumbent& best) {
  const Limits& limits = objective_.limits;
  const Interval heights{std::max(set[kY].shortest(), limits.min_height),
                         std::min(set[kY].longest(), limits.max_height)};
  plan_rows(set[kY], heights.low);
  plan_spans(set[kY], heights);
  plan_widths(set[kX], heights);
  loops().search->sweep({.terms = terms_.data(),
                         .term_count = int(terms_.size()),
                         .stride = objective_.terms[0].table.stride(),
                         .columns = objective_.extent[kX],
                         .rows = rows_.data(),
                         .band_count = int(bands_.size()),
                         .widths = widths_.data(),
                         .width_count = int(widths_.size()),
                         .offsets = offsets_.data(),
                         .spans = spans_.data(),
                         .entries = entries_.data(),
                         .truths = objective_.score.truths.data(),
                         .truth_count = int(objective_.score.truths.size()),
                         .loss_weight = objective_.score.loss_weight,
                         .taken = objective_.taken.data(),
                         .taken_count = int(objective_.taken.size()),
                         .max_iou = objective_.max_iou,
                         .masked = objective_.masked ? objective_.masked->sums(0) : nullptr,
                         .profiles = profiles_.data()},
                        best);
}

}  // namespace ctxdet
