#include "kernels/kernels.h"

namespace ctxdet::CTXDET_LEVEL {

extern const AssignKernels assign;
extern const Chi2Kernels chi2;
extern const GradientKernels gradients;
extern const PolarKernels polar;
extern const SearchKernels search;

extern const Kernels table{&assign, &chi2, &gradients, &polar, &search};

}  // namespace ctxdet::CTXDET_LEVEL
