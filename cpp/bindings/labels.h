// Class names as positions. NumPy's own searches of strings are far slower.
#pragma once

#include <string_view>
#include <unordered_map>

#include "arrays.h"

namespace ctxdet::bindings {

class LabelIndex {
 public:
  explicit LabelIndex(std::vector<std::u32string> names) : names_(std::move(names)) {
    for (std::size_t i = 0; i < names_.size(); ++i) positions_[names_[i]] = int(i);
  }
  LabelIndex(LabelIndex&&) = default;  // a copy's keys would point into the original

  // Each string's position, or -1.
  std::vector<int> operator()(const py::array& given) const {
    constexpr int kLayout = int(py::array::c_style) | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
    const bool text_already = given.dtype().kind() == 'U' && given.dtype().byteorder() == '=';
    const py::array labels =
        py::array::ensure(text_already ? py::object(given) : given.attr("astype")("=U"), kLayout);
    if (!labels || labels.ndim() != 1 || labels.dtype().byteorder() != '=') {
      throw py::value_error("labels must be a 1-D array of strings");
    }
    const auto* text = static_cast<const char32_t*>(labels.data());
    const py::ssize_t width = labels.itemsize() / sizeof(char32_t);
    std::vector<int> positions(labels.size());
    for (std::size_t i = 0; i < positions.size(); ++i, text += width) {
      if (i > 0 && std::equal(text, text + width, text - width)) {
        positions[i] = positions[i - 1];
        continue;
      }
      const std::u32string_view padded(text, width);
      const auto found = positions_.find(padded.substr(0, padded.find_last_not_of(U'\0') + 1));
      positions[i] = found == positions_.end() ? -1 : found->second;
    }
    return positions;
  }

 private:
  std::vector<std::u32string> names_;
  std::unordered_map<std::u32string_view, int> positions_;
};

}  // namespace ctxdet::bindings
