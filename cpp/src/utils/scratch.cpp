#include "utils/scratch.h"

#include <array>
#include <utility>

namespace ctxdet {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t kMaxKeptBytes = 0;  // a roomy old block would hide overruns
#else
constexpr std::size_t kMaxKeptBytes = std::size_t{96} << 20;
#endif

struct Pool {
  std::array<ScratchBlock::Memory, 32> kept;
  std::size_t bytes = 0;
};
thread_local Pool pool;

}  // namespace

ScratchBlock::ScratchBlock(std::size_t bytes) {
  Memory* best = nullptr;
  for (Memory& kept : pool.kept) {
    if (kept.bytes && kept.size >= bytes && (!best || kept.size < best->size)) best = &kept;
  }
  if (best) {
    memory_ = std::exchange(*best, {});
    pool.bytes -= memory_.size;
  } else {
    memory_.bytes.reset(operator new(bytes, kAlignment));
    memory_.size = bytes;
  }
}

ScratchBlock::~ScratchBlock() {
  if (!memory_.bytes || memory_.size > kMaxKeptBytes / 2) return;
  if (pool.bytes + memory_.size > kMaxKeptBytes) pool = {};
  Memory* smallest = &pool.kept[0];
  for (Memory& kept : pool.kept) {
    if (kept.size < smallest->size) smallest = &kept;
  }
  pool.bytes += memory_.size - smallest->size;
  *smallest = std::move(memory_);
}

}  // namespace ctxdet
