#include "ctxdet/matching.h"

#include <string_view>
#include <unordered_map>

#include "arrays.h"

namespace ctxdet::bindings {
namespace {

// Each string's position among `names`, or -1. NumPy's own searches of strings are far slower.
Array<std::int64_t> label_positions(const py::array& given,
                                    const std::vector<std::u32string>& names) {
  constexpr int kLayout = int(py::array::c_style) | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  const bool text_already = given.dtype().kind() == 'U' && given.dtype().byteorder() == '=';
  const py::array labels =
      py::array::ensure(text_already ? py::object(given) : given.attr("astype")("=U"), kLayout);
  if (!labels || labels.ndim() != 1 || labels.dtype().byteorder() != '=') {
    throw py::value_error("labels must be a 1-D array of strings");
  }
  std::unordered_map<std::u32string_view, std::int64_t> positions;
  for (std::size_t i = 0; i < names.size(); ++i) positions[names[i]] = i;
  const auto* text = static_cast<const char32_t*>(labels.data());
  const py::ssize_t count = labels.size(), width = labels.itemsize() / sizeof(char32_t);
  return computed<std::int64_t>({count}, [&](std::int64_t* out) {
    for (py::ssize_t i = 0; i < count; ++i, text += width) {
      if (i > 0 && std::equal(text, text + width, text - width)) {
        out[i] = out[i - 1];
        continue;
      }
      const std::u32string_view padded(text, width);
      const auto found = positions.find(padded.substr(0, padded.find_last_not_of(U'\0') + 1));
      out[i] = found == positions.end() ? -1 : found->second;
    }
  });
}

}  // namespace

void bind_matching(py::module_& module) {
  module.def("label_positions", label_positions);
  using Table = std::tuple<Array<double>, Array<std::int64_t>, Array<std::int64_t>>;
  module.def("nearest_truths", [](const Table& found, const Table& wanted, bool within) {
    const auto view = [](const Table& table) {
      const auto& [xyxy, images, labels] = table;
      return BoxTable{boxes_of(xyxy), span_of(images), span_of(labels)};
    };
    const BoxTable boxes = view(found), truths = view(wanted);
    Array<std::int64_t> nearest(std::ssize(boxes.boxes));
    std::int64_t* rows = nearest.mutable_data();
    const auto overlaps = computed<double>(
        {nearest.size()}, [&](double* out) { nearest_truths(boxes, truths, within, rows, out); });
    return py::make_tuple(nearest, overlaps);
  });
}

}  // namespace ctxdet::bindings
