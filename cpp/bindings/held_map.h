#pragma once

#include "arrays.h"
#include "ctxdet/pooling.h"

namespace ctxdet::bindings {

using WordCount = std::optional<int>;  // nothing for a map of vectors

// A feature map and the array behind it. A vocabulary of None marks vectors.
struct HeldMap {
  py::object array;
  FeatureMap map;

  HeldMap(const py::object& values, WordCount vocabulary) {
    if (vocabulary) {
      const Array<Word> words(values);
      map = WordMap{grid_of(words, 3, 3), *vocabulary};
      array = words;
    } else {
      const Array<float> vectors(values);
      map = grid_of(vectors, 3, 3);
      array = vectors;
    }
  }
};

}  // namespace ctxdet::bindings
