// The vector loops of codebook assignment.
#pragma once

#include <cstdint>

namespace ctxdet {

// Sizes are padded to these multiples, which suit every level.
inline constexpr int kCentreBlock = 64;
inline constexpr int kDimensionBlock = 16;
inline constexpr int kDescriptorBlock = 8;

// A descriptor x is nearest to the centre with the highest (x - mean) . c - |c|^2 / 2, where c is
// the centre less the mean of all centres.
struct Assignment {
  int size, padded_size, dimension, padded_dimension;
  const float* mean;
  const float* centred;     // [centre][padded dimension]
  const float* sums;        // of each centre's numbers, as rounded
  const float* half_norms;  // infinite in the padding
  const void* packed;       // centred / step, rounded; see `pack`
  float step;
  float longest;  // of the centred centres
  // Working memory, in 32-bit words for each descriptor of a block.
  float* shifted = nullptr;  // padded dimension
  void* rounded = nullptr;   // padded dimension
  float* scores = nullptr;   // padded size
};

struct AssignLoops {
  // Fills `packed`, which has room for padded size x padded dimension 32-bit words.
  void (*pack)(const Assignment& codebook, void* packed);
  // Writes the words of `count` of the descriptors' rows. False if one is not finite.
  bool (*assign)(const Assignment& codebook, const float* descriptors, const int* rows, int count,
                 std::int32_t* words);
};

}  // namespace ctxdet
