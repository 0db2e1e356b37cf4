// Counts a search's work, and lets its caller interrupt it.
#pragma once

#include <chrono>

#include "ctxdet/search.h"

namespace ctxdet {

class Budget {
 public:
  explicit Budget(const Effort& effort) : effort_(effort) {}

  std::int64_t splits() const { return splits_; }
  bool spent() const { return out_of_time_ || splits_ >= effort_.splits; }

  void count_split() {
    if (++splits_ % kSplitsPerLook == 0) look_at_clock();
  }

  void look_at_clock() {
    const double elapsed = std::chrono::duration<double>(Clock::now() - start_).count();
    out_of_time_ = elapsed >= effort_.seconds;
    if (effort_.poll && elapsed >= next_poll_) {
      next_poll_ = elapsed + kSecondsPerPoll;
      effort_.poll();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int kSplitsPerLook = 64;
  static constexpr double kSecondsPerPoll = 0.05;

  const Effort& effort_;
  Clock::time_point start_ = Clock::now();
  double next_poll_ = kSecondsPerPoll;
  std::int64_t splits_ = 0;
  bool out_of_time_ = false;
};

}  // namespace ctxdet
