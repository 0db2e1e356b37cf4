#include "ctxdet/localizer.h"

#include <Eigen/Core>
#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include "ctxdet/scene.h"
#include "ctxdet/sift.h"
#include "data/areas.h"
#include "models/export_reader.h"

namespace ctxdet {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr std::string_view kHeader = "ctxdet localizer 1\n";
constexpr double kSuppressIou = 0.3, kVoteIou = 0.5;
constexpr double kMostGrowth = 0.7, kMostShrinkage = 0.45;  // of a side, for each edge

auto vector_of(std::span<const float> values) {
  return Eigen::Map<const Eigen::VectorXf>(values.data(), values.size());
}

// A function of the whole image: a sum of Gaussians around the landmarks, plus a constant.
struct GlobalTerm {
  std::vector<float> coefficients;
  double constant;

  GlobalTerm(ExportReader& reader, std::size_t landmarks)
      : coefficients(reader.array<float>(landmarks)), constant(reader.number<double>()) {}

  double operator()(const Eigen::VectorXf& basis) const {
    return vector_of(coefficients).dot(basis) + constant;
  }
};

// Moves candidates' edges and scores them again, both linearly in their close features.
struct Refiner {
  std::vector<float> weights;  // rows: the four edges' moves, then the log-odds
  GlobalTerm global;
  double search_weight;  // of the candidate's first score, in its log-odds
};

struct ClassModel {
  std::vector<float> weights;
  GlobalTerm global;
  std::optional<Refiner> refiner;
};

RealBox real(const Box& box) {
  return {double(box.x0), double(box.y0), double(box.x1), double(box.y1)};
}

void sort_best_first(std::vector<Detection>& detections) {
  std::stable_sort(detections.begin(), detections.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
}

Detection refined(const Scene& scene, const Refiner& refiner, const Found& candidate,
                  double global) {
  const Eigen::Map<const Matrix> weights(refiner.weights.data(), 5, scene.close_size());
  Eigen::VectorXf features(scene.close_size());
  scene.close_features(candidate.box, features.data());
  const Eigen::Vector4f moves = weights.topRows(4) * features;
  const auto moved = [&](int edge, int side, double outwards, int limit) {
    return std::clamp(edge + side * outwards, 0.0, double(limit));
  };
  const auto growth = [](double move) { return std::clamp(move, -kMostShrinkage, kMostGrowth); };
  const auto [x0, y0, x1, y1] = candidate.box;
  const auto [rows, columns, dimension] = scene.shape();
  const RealBox box{
      moved(x0, x1 - x0, -growth(-moves[0]), columns), moved(y0, y1 - y0, -growth(-moves[1]), rows),
      moved(x1, x1 - x0, growth(moves[2]), columns), moved(y1, y1 - y0, growth(moves[3]), rows)};
  scene.close_features(scene.snapped(box), features.data());
  return {box, weights.row(4).dot(features) + global + refiner.search_weight * candidate.score, 0};
}

// Non-maximum suppression, in which each survivor is the mean of its near twins by their odds.
std::vector<Detection> merged(std::vector<Detection> candidates) {
  sort_best_first(candidates);
  std::vector<Detection> kept;
  for (const Detection& one : candidates) {
    Eigen::Vector4d sum = Eigen::Vector4d::Zero();
    double total = 0;
    for (const auto& [box, score, label] : candidates) {
      if (iou(box, one.box) <= kVoteIou) continue;
      const double odds = std::exp(std::min(score - one.score, 50.0));
      sum += odds * Eigen::Vector4d(box.x0, box.y0, box.x1, box.y1);
      total += odds;
    }
    sum /= total;
    const RealBox box{sum[0], sum[1], sum[2], sum[3]};
    const auto overlaps = [&](const Detection& other) {
      return iou(box, other.box) > kSuppressIou;
    };
    if (std::none_of(kept.begin(), kept.end(), overlaps)) {
      kept.push_back({box, 1 / (1 + std::exp(-one.score)), 0});
    }
  }
  return kept;
}

}  // namespace

struct Localizer::Parts {
  WordLayout words;
  int max_side;
  std::optional<Codebook> codebook;
  std::vector<float> average, landmarks;
  JointLayout layout;
  double kernel_width;
  int count;
  std::vector<std::string> names;
  std::vector<ClassModel> models;

  explicit Parts(ExportReader reader) {
    const auto centres = reader.array<float>();
    if (!centres.empty())
      codebook.emplace(
          Grid<const float>{centres.data(), int(centres.size() / kSiftSize), kSiftSize});
    words = {reader.number<int>(), reader.array<int>(), reader.number<int>() != 0};
    max_side = reader.number<int>();
    average = reader.array<float>();
    layout = {average, reader.number<float>(), reader.number<double>(), reader.number<int>()};
    landmarks = reader.array<float>();
    kernel_width = reader.number<double>();
    count = reader.number<int>();
    require(!average.empty() && landmarks.size() % average.size() == 0 && kernel_width > 1e-9 &&
                layout.pyramid >= 1 && layout.pyramid <= 8 && count >= 1 && count <= 1000,
            ExportReader::kDamaged);

    const std::size_t landmark_count = landmarks.size() / average.size();
    const std::size_t close_size = Scene::kRegions * average.size() + Scene::kGeometry;
    for (int left = reader.number<int>(); left > 0; --left) {
      const auto name = reader.array<char>();
      names.emplace_back(name.begin(), name.end());
      ClassModel model{reader.array<float>(std::size_t(layout.rows()) * layout.columns()),
                       {reader, landmark_count},
                       {}};
      if (reader.number<int>()) {
        model.refiner = Refiner{
            reader.array<float>(5 * close_size), {reader, landmark_count}, reader.number<double>()};
      }
      models.push_back(std::move(model));
    }
    require(reader.done(), ExportReader::kDamaged);
  }

  Eigen::VectorXf global_basis(const Scene& scene) const {
    require(scene.whole().size() == average.size(),
            "the model was fitted on features of another dimension");
    const Eigen::Map<const Matrix> rows(landmarks.data(), landmarks.size() / average.size(),
                                        average.size());
    Eigen::VectorXf basis(rows.rows());
    for (Eigen::Index i = 0; i < basis.size(); ++i) {
      basis[i] = float(std::exp(
          -(rows.row(i) - vector_of(scene.whole()).transpose()).squaredNorm() / kernel_width));
    }
    return basis;
  }

  // In the map's cells.
  std::vector<Detection> detect(const Scene& scene, const ClassModel& model,
                                const Eigen::VectorXf& basis) const {
    const JointMaps maps = scene.joint_maps(layout, model.weights);
    const double global = model.global(basis);
    std::vector<Detection> found;
    if (!model.refiner) {
      // A part of an object scores nearly as well as the whole, so later boxes may not overlap.
      for (const Found& one : best_boxes(maps.score, count, 0)) {
        found.push_back({real(scene.to_cells(one.box)), one.score + global, 0});
      }
      return found;
    }
    const Refiner& refiner = *model.refiner;
    const double shared = refiner.global(basis) + refiner.search_weight * global;
    for (const Found& one : scene.candidates(maps, count))
      found.push_back(refined(scene, refiner, one, shared));
    return merged(std::move(found));
  }
};

Localizer::Localizer(std::string_view exported)
    : parts_(std::make_shared<Parts>(ExportReader(exported, kHeader))) {}

Localizer Localizer::load(const std::filesystem::path& path) {
  std::ostringstream bytes;
  if (!(bytes << std::ifstream(path, std::ios::binary).rdbuf())) {
    throw std::invalid_argument("cannot read " + path.string());
  }
  return Localizer(bytes.str());
}

const std::vector<std::string>& Localizer::classes() const { return parts_->names; }

int Localizer::max_side() const { return parts_->max_side; }

std::vector<Detection> Localizer::detect(Image image) const {
  require(parts_->codebook.has_value(),
          "this model needs a feature map: its features are not SIFT words");
  require(std::max(image.rows, image.columns) <= max_side(),
          "shrink the image to max_side() first");
  const WordLayout& layout = parts_->words;
  check(layout);
  Words words{nullptr, layout.cells(image.rows), layout.cells(image.columns), layout.layers()};
  std::vector<Word> values(words.size());
  extract_words(image, layout, *parts_->codebook, values.data());
  words.data = values.data();
  return detect(WordMap{words, int(parts_->average.size())}, image.columns, image.rows);
}

std::vector<Detection> Localizer::detect(const FeatureMap& map, double width, double height) const {
  const Scene scene(map);
  const Eigen::VectorXf basis = parts_->global_basis(scene);
  const auto x = [&](double cells) {
    return std::min(width, cells * width / scene.shape().columns);
  };
  const auto y = [&](double cells) {
    return std::min(height, cells * height / scene.shape().rows);
  };
  std::vector<Detection> all;
  for (int label = 0; label < int(parts_->models.size()); ++label) {
    for (const Detection& one : parts_->detect(scene, parts_->models[label], basis)) {
      all.push_back(
          {{x(one.box.x0), y(one.box.y0), x(one.box.x1), y(one.box.y1)}, one.score, label});
    }
  }
  sort_best_first(all);
  return all;
}

}  // namespace ctxdet
