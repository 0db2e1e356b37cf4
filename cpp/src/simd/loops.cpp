#include "simd/loops.h"

namespace ctxdet::CTXDET_LEVEL {

extern const AssignLoops assign;
extern const Chi2Loops chi2;
extern const ForestLoops forest;
extern const GaussianLoops gaussian;
extern const GradientLoops gradients;
extern const PairLoops pairs;
extern const PolarLoops polar;
extern const RowLoops row_products;
extern const SearchLoops search;
extern const TileLoops tiles;

extern const Loops table{&assign, &chi2,  &forest,       &gaussian, &gradients,
                         &pairs,  &polar, &row_products, &search,   &tiles};

}  // namespace ctxdet::CTXDET_LEVEL
