#include "kernels/kernels.h"

namespace ctxdet::CTXDET_LEVEL {

extern const AssignKernels assign;
extern const Chi2Kernels chi2;
extern const GaussianKernels gaussian;
extern const GradientKernels gradients;
extern const PairKernels pairs;
extern const PolarKernels polar;
extern const RowKernels row_products;
extern const SearchKernels search;
extern const TileKernels tiles;

extern const Kernels table{&assign, &chi2,         &gaussian, &gradients, &pairs,
                           &polar,  &row_products, &search,   &tiles};

}  // namespace ctxdet::CTXDET_LEVEL
