#include "ctxdet/pooling.h"

#include <Eigen/Core>
#include <algorithm>

#include "data/areas.h"
#include "features/add_cell.h"
#include "utils/require.h"
#include "utils/scratch.h"

namespace ctxdet {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Vector = Eigen::Map<Eigen::ArrayXf>;
using ConstVector = Eigen::Map<const Eigen::ArrayXf>;

constexpr double kMaxTableNumbers = 1 << 30;
constexpr double kMaxPassingTableNumbers = 1 << 26;  // of one that serves a single call
constexpr double kAdditionsPerTableNumber = 2;       // that take as long as writing it

void check_boxes(MapShape shape, std::span<const Box> boxes) {
  for (const Box& box : boxes) {
    require(0 <= box.x0 && box.x0 <= box.x1 && box.x1 <= shape.columns && 0 <= box.y0 &&
                box.y0 <= box.y1 && box.y1 <= shape.rows,
            "boxes must lie on the feature map, and end after they start");
  }
}

int pooled(int cells, int pool) { return (cells - 1) / pool + 1; }

void score(const WordMap& map, Grid<const float> weights, int pool, float* scores) {
  // A word's weights for eight maps lie together, and are added as one vector.
  using Eight = Eigen::Array<float, 8, 1>;
  const Words& words = map.words;
  const int rows = pooled(words.rows, pool), columns = pooled(words.columns, pool);
  const Scratch<Eight> by_word(map.dimension), totals(columns);
  for (int first = 0; first < weights.rows; first += 8) {
    const int count = std::min(8, weights.rows - first);
    for (int word = 0; word < map.dimension; ++word) {
      by_word[word].setZero();
      for (int m = 0; m < count; ++m) by_word[word][m] = weights.row(first + m)[word];
    }
    for (int row = 0; row < rows; ++row) {
      std::fill_n(totals.data(), columns, Eight::Zero());
      for (int y = row * pool; y < std::min(words.rows, (row + 1) * pool); ++y) {
        const Word* word = words.row(y);
        for (int column = 0; column < columns; ++column) {
          Eight total = totals[column];
          const Word* end = words.at(y, std::min(words.columns, (column + 1) * pool));
          for (; word < end; ++word) total += by_word[*word];
          totals[column] = total;
        }
      }
      for (int m = 0; m < count; ++m) {
        float* line = scores + (std::size_t(first + m) * rows + row) * columns;
        for (int column = 0; column < columns; ++column) line[column] = totals[column][m];
      }
    }
  }
}

void score(const VectorMap& map, Grid<const float> weights, int pool, float* scores) {
  const Matrix by_cell = Eigen::Map<const Matrix>(weights.data, weights.rows, weights.columns) *
                         Eigen::Map<const Matrix>(map.data, map.cells(), map.channels).transpose();
  const int columns = pooled(map.columns, pool);
  Eigen::Map<Matrix> maps(scores, weights.rows, Eigen::Index(pooled(map.rows, pool)) * columns);
  maps.setZero();
  for (int y = 0; y < map.rows; ++y) {
    for (int x = 0; x < map.columns; ++x) {
      maps.col(y / pool * columns + x / pool) += by_cell.col(y * map.columns + x);
    }
  }
}

}  // namespace

MapShape shape_of(const FeatureMap& map) {
  MapShape shape{};
  if (const auto* words = std::get_if<WordMap>(&map)) {
    if (words->words.channels > 0)
      shape = {words->words.rows, words->words.columns, words->dimension};
  } else {
    const VectorMap& vectors = std::get<VectorMap>(map);
    shape = {vectors.rows, vectors.columns, vectors.channels};
  }
  require(shape.rows > 0 && shape.columns > 0 && shape.dimension > 0, "the feature map is empty");
  require(shape.dimension <= 65'536 && double(shape.rows) * shape.columns <= 1e8,
          "a feature map has at most 100,000,000 cells and 65,536 dimensions");
  return shape;
}

void check_map(const FeatureMap& map) {
  const MapShape shape = shape_of(map);
  if (const auto* words = std::get_if<WordMap>(&map)) {
    Word highest = 0;
    for (const Word word : std::span(words->words.data, words->words.size())) {
      highest = std::max(highest, word);
    }
    require(highest < shape.dimension, "a word lies beyond the vocabulary");
  }
}

IntegralHistogram::IntegralHistogram(const FeatureMap& map) : shape_(shape_of(map)) {
  check_map(map);
  const auto [rows, columns, dimension] = shape_;
  require((rows + 1.0) * (columns + 1.0) * dimension <= kMaxTableNumbers,
          "an integral histogram of this feature map would take more than 4 GiB");
  table_.resize(offset(rows + 1, 0));
  Eigen::ArrayXf line(dimension);
  for (int y = 0; y < rows; ++y) {
    line.setZero();
    for (int x = 0; x < columns; ++x) {
      std::visit([&](const auto& cells) { add_cell(cells, y, x, line.data()); }, map);
      Vector(&table_[offset(y + 1, x + 1)], shape_.dimension) =
          ConstVector(&table_[offset(y, x + 1)], shape_.dimension) + line;
    }
  }
}

std::size_t IntegralHistogram::offset(int y, int x) const {
  return (std::size_t(y) * (shape_.columns + 1) + x) * shape_.dimension;
}

void IntegralHistogram::sums(std::span<const Box> boxes, float* sums) const {
  check_boxes(shape_, boxes);
  const auto at = [&](int y, int x) { return ConstVector(&table_[offset(y, x)], dimension()); };
  for (const auto& [x0, y0, x1, y1] : boxes) {
    Vector(sums, dimension()) = (at(y1, x1) - at(y1, x0)) - (at(y0, x1) - at(y0, x0));
    sums += dimension();
  }
}

void box_sums(const FeatureMap& map, std::span<const Box> boxes, float* sums) {
  check_map(map);
  const MapShape shape = shape_of(map);
  check_boxes(shape, boxes);
  const auto* words = std::get_if<WordMap>(&map);
  double additions = 0;
  for (const Box& box : boxes) additions += area(box);
  additions *= words ? words->words.channels : shape.dimension;
  const double table = double(shape.rows) * shape.columns * shape.dimension;
  if (table < std::min(kMaxPassingTableNumbers, additions / kAdditionsPerTableNumber)) {
    return IntegralHistogram(map).sums(boxes, sums);
  }
  std::fill_n(sums, boxes.size() * shape.dimension, 0.0f);
  std::visit(
      [&](const auto& cells) {
        for (const Box& box : boxes) {
          for (int y = box.y0; y < box.y1; ++y) {
            for (int x = box.x0; x < box.x1; ++x) add_cell(cells, y, x, sums);
          }
          sums += shape.dimension;
        }
      },
      map);
}

void score_maps(const FeatureMap& map, Grid<const float> weights, int pool, float* scores) {
  check_map(map);
  require(weights.columns == shape_of(map).dimension, "weights and features differ in dimension");
  require(pool >= 1 && pool <= 100'000, "pool must be 1 to 100,000");
  std::visit([&](const auto& cells) { score(cells, weights, pool, scores); }, map);
}

}  // namespace ctxdet
