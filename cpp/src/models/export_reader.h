// An exported model is a line of text that names the format, and then a list of arrays. Each is a
// 64-bit count of bytes followed by those bytes. Numbers are little-endian.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <vector>

#include "utils/require.h"

namespace ctxdet {

static_assert(std::endian::native == std::endian::little);

class ExportReader {
 public:
  static constexpr const char* kDamaged = "the exported model is cut short or damaged";

  ExportReader(std::string_view bytes, std::string_view header) : rest_(bytes) {
    require(rest_.starts_with(header),
            "this is not a localizer that this release of ctxdet exported");
    rest_.remove_prefix(header.size());
  }

  bool done() const { return rest_.empty(); }

  template <class T>
  std::vector<T> array() {
    std::uint64_t size;
    std::memcpy(&size, take(sizeof size), sizeof size);
    const char* bytes = take(size);
    require(size % sizeof(T) == 0, kDamaged);
    std::vector<T> values(size / sizeof(T));
    if (size > 0) std::memcpy(values.data(), bytes, size);
    if constexpr (std::is_floating_point_v<T>) {
      int bad = 0;
      for (const T value : values) bad |= !(std::abs(value) < 1e15);
      require(!bad, kDamaged);
    }
    return values;
  }

  template <class T>
  std::vector<T> array(std::size_t count) {
    std::vector<T> values = array<T>();
    require(values.size() == count, kDamaged);
    return values;
  }

  template <class T>
  T number() {
    return array<T>(1)[0];
  }

 private:
  const char* take(std::uint64_t size) {
    require(size <= rest_.size(), kDamaged);
    const char* start = rest_.data();
    rest_.remove_prefix(size);
    return start;
  }

  std::string_view rest_;
};

}  // namespace ctxdet
