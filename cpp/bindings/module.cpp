#include "arrays.h"
#include "ctxdet/simd.h"

PYBIND11_MODULE(_core, module) {
  using namespace ctxdet::bindings;
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    const auto raise = [](const std::exception& error) {
      py::set_error(py::module_::import("ctxdet.errors").attr("InputError"), error.what());
    };
    try {
      std::rethrow_exception(thrown);
    } catch (const std::invalid_argument& error) {
      raise(error);
    } catch (const py::value_error& error) {
      raise(error);
    }
  });
  module.def("simd_level", ctxdet::simd_level);
  module.def("simd_levels", ctxdet::simd_levels);
  bind_boxes(module);
  bind_checks(module);
  bind_cues(module);
  bind_hog(module);
  bind_learn(module);
  bind_models(module);
  bind_pooling(module);
  bind_search(module);
  bind_search_grid(module);
  bind_stage(module);
  bind_words(module);
}
