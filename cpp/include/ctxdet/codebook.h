// Assignment of descriptors to their nearest centre.
//
// Distances are first computed on 8-bit copies. Where the rounding leaves the winner in doubt
// (within six standard deviations), the contenders are compared in single precision.
#pragma once

#include <span>
#include <vector>

#include "ctxdet/grid.h"

namespace ctxdet {

struct Assignment;

class Codebook {
 public:
  // One centre for each row. They are copied.
  explicit Codebook(Grid<const float> centres);

  int size() const { return size_; }
  int dimension() const { return dimension_; }

  // Writes one word for each row of `descriptors`, which must be finite.
  void assign(Grid<const float> descriptors, std::int32_t* words) const;
  // The same for some of the rows. The other words stay as they are.
  void assign_rows(Grid<const float> descriptors, std::span<const int> rows,
                   std::int32_t* words) const;

 private:
  struct alignas(64) CacheLine {
    std::int32_t words[16];
  };

  Assignment job() const;

  int size_, dimension_;
  std::vector<float> mean_, centred_, sums_, half_norms_;
  std::vector<CacheLine> packed_;
  float step_, longest_;
};

}  // namespace ctxdet
