// jumar._npu. python/jumar/npu is its only user.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/errors.h"
#include "compiler/npu/compile.h"

NB_MODULE(_npu, module) {
  using jumar::npu::Printed;
  nanobind::set_leak_warnings(false);
  jumar::bindings::translate_errors();
  nanobind::class_<Printed>(module, "Printed")
      .def_ro("name", &Printed::name)
      .def_prop_ro("file", [](const Printed& printed) { return printed.where.file; })
      .def_prop_ro("line", [](const Printed& printed) { return printed.where.line; })
      .def_ro("parameters", &Printed::parameters)
      .def_ro("mixed", &Printed::mixed)
      .def_ro("jir", &Printed::jir)
      .def_ro("linalg", &Printed::linalg)
      .def_ro("warnings", &Printed::warnings);
  module.def("print_linalg", [](std::string_view ttir, std::string_view soc, bool folded, bool imitating) {
    const nanobind::gil_scoped_release unlocked;
    return jumar::npu::compile(ttir, {jumar::chip_named(soc), folded, imitating});
  });
}
