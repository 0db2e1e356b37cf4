// What the models take and give.
#pragma once

#include "ctxdet/box.h"

namespace ctxdet {

struct Size {
  double width, height;  // in pixels
};

struct Detection {
  RealBox box;  // in pixels
  double score;
  int label;  // a position in the model's classes
};

}  // namespace ctxdet
