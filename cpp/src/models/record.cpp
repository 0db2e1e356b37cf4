#include "models/record.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>
#include <sstream>

#include "utils/require.h"

namespace ctxdet {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int kFormatVersion = 3;
constexpr double kMaxMagnitude = 1e15;  // no weight is near it, and sums of such stay finite

Json parsed(std::string_view text) {
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  require(json.is_object(), kDamaged);
  return json;
}

// Null where there is no such entry.
const Json& entry(const Json& json, const std::vector<std::string>& path) {
  static const Json kNull;
  const Json* node = &json;
  for (const std::string& key : path) {
    if (node->is_array() && std::isdigit(key[0])) {
      node = &node->at(std::stoul(key));
    } else {
      node = node->contains(key) ? &node->at(key) : &kNull;
    }
  }
  return *node;
}

template <class T>
T converted(const Json& json) {
  if constexpr (std::is_same_v<T, std::string>) {
    require(json.is_string(), kDamaged);
  } else if constexpr (std::is_same_v<T, bool>) {
    require(json.is_boolean(), kDamaged);
  } else {
    const double limit = std::min<double>(kMaxMagnitude, std::numeric_limits<T>::max());
    require(json.is_number() && std::abs(json.get<double>()) <= limit, kDamaged);
  }
  return json.get<T>();
}

template <class T>
std::vector<T> converted_list(const Json& json) {
  require(json.is_array(), kDamaged);
  std::vector<T> list;
  for (const Json& item : json) list.push_back(converted<T>(item));
  return list;
}

// One entry of a safetensors header, whose offsets count the bytes of `data`.
Grid<const float> tensor(const Json& description, std::span<const float> data) {
  std::vector<int> shape = converted_list<int>(entry(description, {"shape"}));
  const auto offsets = converted_list<double>(entry(description, {"data_offsets"}));
  require(shape.size() <= 3 && offsets.size() == 2, kDamaged);
  shape.resize(3, 1);
  const double start = offsets[0] / sizeof(float), size = 1.0 * shape[0] * shape[1] * shape[2];
  require(std::ranges::min(shape) >= 0 && start >= 0 && start + size <= data.size(), kDamaged);
  return {data.data() + std::size_t(start), shape[0], shape[1], shape[2]};
}

std::string array_name(const std::vector<std::string>& path) {
  std::string name;
  for (const std::string& key : path) name += (name.empty() ? "" : ".") + key;
  return name;
}

}  // namespace

std::string file_bytes(const std::filesystem::path& path) {
  std::ostringstream bytes;
  if (!(bytes << std::ifstream(path, std::ios::binary).rdbuf())) {
    throw std::invalid_argument("cannot read " + path.string());
  }
  return bytes.str();
}

struct Record::Content {
  Json json;
  Arrays arrays;
  std::shared_ptr<const void> owner;
};

Record::Record(std::string_view json, Arrays arrays, std::shared_ptr<const void> owner)
    : content_(new Content{parsed(json), std::move(arrays), std::move(owner)}) {}

// Safetensors: the header's length in 64 bits, the header, and then the arrays' bytes.
Record Record::from_file(std::string_view bytes) {
  constexpr const char* kForeign =
      "this is not a model of this release of ctxdet; load it in Python and export it again";
  std::uint64_t length = 0;
  require(bytes.size() > sizeof length && bytes[sizeof length] == '{', kForeign);
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  require(length <= bytes.size(), kDamaged);
  const Json header = parsed(bytes.substr(0, length));
  bytes.remove_prefix(length);

  const auto data = std::make_shared<std::vector<float>>(bytes.size() / sizeof(float));
  std::copy_n(bytes.data(), data->size() * sizeof(float), reinterpret_cast<char*>(data->data()));
  Arrays arrays;
  for (const auto& item : header.items()) {
    const bool fits_a_grid = entry(item.value(), {"shape"}).size() <= 3;  // a dense head's need not
    if (fits_a_grid && entry(item.value(), {"dtype"}) == "F32")
      arrays[item.key()] = tensor(item.value(), *data);
  }
  const Json& description = entry(header, {"__metadata__", "ctxdet"});
  require(description.is_string(), kForeign);
  const Record record(converted<std::string>(description), std::move(arrays), data);
  require(record.value<int>("version") == kFormatVersion, kForeign);
  return record;
}

Record Record::below(const std::string& key) const {
  Record record = *this;
  record.path_.push_back(key);
  return record;
}

bool Record::has(const std::string& key) const {
  const auto path = below(key).path_;
  return !entry(content_->json, path).is_null() || content_->arrays.contains(array_name(path));
}

Record Record::part(const std::string& key) const {
  require(has(key), kDamaged);
  return below(key);
}

std::vector<Record> Record::parts(const std::string& key) const {
  const Record list = below(key);
  const Json& items = entry(content_->json, list.path_);
  require(items.is_array(), kDamaged);
  std::vector<Record> records;
  while (records.size() < items.size()) {
    records.push_back(list.below(std::to_string(records.size())));
  }
  return records;
}

template <class T>
T Record::value(const std::string& key) const {
  return converted<T>(entry(content_->json, below(key).path_));
}

template <class T>
std::vector<T> Record::values(const std::string& key) const {
  return converted_list<T>(entry(content_->json, below(key).path_));
}

Grid<const float> Record::array(const std::string& key) const {
  const auto found = content_->arrays.find(array_name(below(key).path_));
  require(found != content_->arrays.end(), kDamaged);
  int unfit = 0;
  for (const float number : std::span(found->second.data, found->second.size())) {
    unfit |= !(std::abs(number) < float(kMaxMagnitude));
  }
  require(!unfit, kDamaged);
  return found->second;
}

Grid<const float> Record::array(const std::string& key, int rows, int columns) const {
  const Grid<const float> grid = array(key);
  require(grid.rows == rows && grid.columns == columns && grid.channels == 1, kDamaged);
  return grid;
}

template bool Record::value(const std::string&) const;
template int Record::value(const std::string&) const;
template double Record::value(const std::string&) const;
template std::string Record::value(const std::string&) const;
template std::vector<int> Record::values(const std::string&) const;
template std::vector<double> Record::values(const std::string&) const;
template std::vector<std::string> Record::values(const std::string&) const;

}  // namespace ctxdet
