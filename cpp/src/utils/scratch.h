// Uninitialised, cache-aligned working memory. Blocks are kept for the thread's next call, because
// the page faults of a fresh megabyte take longer than most of the work done in it.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace ctxdet {

class ScratchBlock {
 public:
  explicit ScratchBlock(std::size_t bytes);
  ScratchBlock(ScratchBlock&&) = default;
  ~ScratchBlock();

  void* data() const { return memory_.bytes.get(); }

  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(void* bytes) const { operator delete(bytes, kAlignment); }
  };
  struct Memory {
    std::unique_ptr<void, Free> bytes;
    std::size_t size = 0;
  };

 private:
  Memory memory_;
};

template <class T>
class Scratch {
 public:
  explicit Scratch(std::size_t count) : block_(count * sizeof(T)) {}

  T* data() const { return static_cast<T*>(block_.data()); }
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  ScratchBlock block_;
};

constexpr int round_up(int value, int multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace ctxdet
