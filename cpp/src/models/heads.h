// The two heads of the second stage. Python's `ScoreHead` and `BoxHead` state what they compute,
// and call these.
#pragma once

#include <set>

#include "ctxdet/box.h"
#include "models/term.h"

namespace ctxdet {

// By the cue's name: a row for each candidate, or one for all.
using CueRows = std::map<std::string, Grid<const float>>;

class ScoreHead {
 public:
  struct Scores {
    std::vector<double> margins, confidences;
    std::map<std::string, std::vector<double>> parts;  // of the margins, by cue
  };

  explicit ScoreHead(const Record& record);

  bool reads(const std::string& cue) const { return cues_.contains(cue); }

  // Terms whose cues are missing are left out. A label outside the classes gets 0.
  Scores operator()(const CueRows& rows, std::span<const int> labels,
                    std::span<const double> priors, int threads = 1) const;

 private:
  struct CueTerm {
    std::vector<std::string> cues;  // it reads their rows side by side
    std::string part;               // of the margin: its cue, or "trees"
    Term term;
  };

  std::vector<double> slopes_, biases_;
  std::vector<CueTerm> terms_, confidences_;
  std::set<std::string> cues_;
};

class BoxHead {
 public:
  explicit BoxHead(const Record& record);

  // Moves the boxes. `sizes` has the (width, height) of each one's image, or of all. An edge within
  // the image stays there. Terms whose cues are missing are left out.
  void operator()(const CueRows& rows, std::span<const int> labels, Grid<const double> sizes,
                  std::span<RealBox> boxes) const;

 private:
  Record record_;  // owns the arrays
  Grid<const float> biases_;
  std::vector<std::pair<std::string, Grid<const float>>> weights_;
};

}  // namespace ctxdet
