#include "ctxdet/logistic.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "simd/loops.h"
#include "utils/require.h"
#include "utils/threads.h"

namespace ctxdet {
namespace {

// Parts are added up in single precision, and then in their order in double precision.
constexpr std::size_t kRowsPerPart = 512;
constexpr std::size_t kNumbersPerThread = 1 << 20;

double add_part(const Examples& all, std::span<const int> rows, const float* weights,
                float* gradient) {
  const RowLoops& loop = *loops().row_products;
  double loss = 0;
  for (std::size_t first = 0; first < rows.size(); first += kRowsAtOnce) {
    const float* lines[2 * kRowsAtOnce];  // these rows and the next, with the last one repeated
    for (int r = 0; r < 2 * kRowsAtOnce; ++r)
      lines[r] = all.features.row(rows[std::min(first + r, rows.size() - 1)]);
    float dots[kRowsAtOnce], slopes[kRowsAtOnce] = {};
    loop.dots(lines, weights, all.features.columns, dots);
    for (std::size_t r = 0; r < kRowsAtOnce && first + r < rows.size(); ++r) {
      const int row = rows[first + r];
      const double margin = dots[r] + all.offsets[row], small = std::exp(-std::abs(margin));
      const double probability = (margin > 0 ? 1 : small) / (1 + small);
      loss += all.counts[row] *
              (std::max(margin, 0.0) + std::log(1 + small) - all.targets[row] * margin);
      slopes[r] = float(all.counts[row] * (probability - all.targets[row]));
    }
    loop.add_scaled(lines, slopes, all.features.columns, gradient, lines + kRowsAtOnce);
  }
  return loss;
}

}  // namespace

double logistic_loss(const Examples& examples, std::span<const float> weights, double* gradient,
                     int threads) {
  const std::size_t count = examples.features.rows, length = examples.features.columns;
  require(examples.targets.size() == count && examples.counts.size() == count &&
              examples.offsets.size() == count && weights.size() == length,
          "each row needs a target, a count and an offset, and each column a weight");
  std::vector<int> rows;
  for (std::size_t row = 0; row < count; ++row) {
    if (examples.counts[row] != 0) rows.push_back(int(row));
  }
  const std::size_t parts = (rows.size() + kRowsPerPart - 1) / kRowsPerPart;
  std::vector<float> gradients(parts * length);
  std::vector<double> losses(parts);
  const std::int64_t useful_threads = 1 + rows.size() * length / kNumbersPerThread;
  share_work(parts, std::min<std::int64_t>(threads, useful_threads), [&](std::size_t part) {
    const auto own = std::span(rows).subspan(part * kRowsPerPart);
    losses[part] = add_part(examples, own.first(std::min(own.size(), kRowsPerPart)), weights.data(),
                            gradients.data() + part * length);
  });

  double loss = 0;
  std::fill_n(gradient, length, 0.0);
  for (std::size_t part = 0; part < parts; ++part) {
    loss += losses[part];
    for (std::size_t i = 0; i < length; ++i) gradient[i] += gradients[part * length + i];
  }
  return loss;
}

}  // namespace ctxdet
