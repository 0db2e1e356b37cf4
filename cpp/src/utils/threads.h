// The one loop that shares work among threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <vector>

namespace ctxdet {

// Calls work(part) for each part, on this thread and `threads` - 1 others. This thread also calls
// `poll` now and then; an exception from either ends the work.
template <class Work>
void share_work(std::int64_t parts, std::int64_t threads, Work work,
                const std::function<void()>& poll = {}) {
  constexpr int kPartsPerPoll = 256;
  std::atomic<std::int64_t> next = 0;
  const auto take_parts = [&](bool polls) {
    try {
      for (std::int64_t part, done = 1; (part = next++) < parts; ++done) {
        work(part);
        if (polls && done % kPartsPerPoll == 0) poll();
      }
    } catch (...) {
      next = parts;
      throw;
    }
  };
  std::vector<std::future<void>> helpers;  // their destructors wait
  while (std::ssize(helpers) + 1 < threads) {
    helpers.push_back(std::async(std::launch::async, take_parts, false));
  }
  take_parts(bool(poll));
  for (auto& helper : helpers) helper.get();
}

}  // namespace ctxdet
