// A part of a saved model: JSON values, and arrays that are named by their paths in the JSON.
// docs/formats.md has the schema. Whatever is missing or unfit throws std::invalid_argument.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ctxdet/grid.h"

namespace ctxdet {

inline constexpr const char* kDamaged = "the model is cut short or damaged";

std::string file_bytes(const std::filesystem::path& path);

class Record {
 public:
  using Arrays = std::map<std::string, Grid<const float>>;

  // `owner` keeps the arrays' memory alive for as long as any part of the record is.
  Record(std::string_view json, Arrays arrays, std::shared_ptr<const void> owner);
  // The bytes of a model file.
  static Record from_file(std::string_view bytes);

  bool has(const std::string& key) const;
  Record part(const std::string& key) const;
  std::vector<Record> parts(const std::string& key) const;
  // T is bool, int, double or std::string.
  template <class T>
  T value(const std::string& key) const;
  template <class T>
  std::vector<T> values(const std::string& key) const;
  // Its axes are the grid's rows, columns and channels.
  Grid<const float> array(const std::string& key) const;
  Grid<const float> array(const std::string& key, int rows, int columns) const;  // of this shape

 private:
  struct Content;
  Record below(const std::string& key) const;

  std::shared_ptr<const Content> content_;
  std::vector<std::string> path_;
};

}  // namespace ctxdet
