#include "ctxdet/chi2.h"

#include "arrays.h"

namespace ctxdet::bindings {

void bind_chi2(py::module_& module) {
  module.def("chi2_distances",
             [](const Array<float>& first, const Array<float>& second, int threads) {
               const auto x = grid_of(first), y = grid_of(second);
               return computed<float>({x.rows, y.rows}, [&](float* out) {
                 chi2_distances(x, y, out, threads, check_signals);
               });
             });

  module.def(
      "exponentiate",
      [](Array<float> distances, float width) {
        const std::span values(distances.mutable_data(), std::size_t(distances.size()));
        const py::gil_scoped_release released;
        exponentiate(values, width);
      },
      "distances"_a.noconvert(), "width"_a);
}

}  // namespace ctxdet::bindings
