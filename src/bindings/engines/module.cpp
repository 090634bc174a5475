// jumar._engines: running the vendor compiler's output on the machine, or on a chip. python/jumar/engines is its user.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/arguments.h"
#include "bindings/errors.h"
#include "cann/runtime.h"
#include "hivm/kernel.h"
#include "runtime/launch.h"

namespace jumar::bindings {
namespace {

namespace nb = nanobind;
using Slots = std::vector<uint64_t>;

[[noreturn]] void fail(const hivm::Interface& interface, const std::string& cause) {
  throw KernelError(describe(interface.where, interface.name, cause));
}

void require_count(const hivm::Interface& interface, size_t count) {
  if (count == interface.parameters.size()) return;
  fail(interface,
       "it takes " + std::to_string(interface.parameters.size()) + " arguments, and got " + std::to_string(count));
}

// `names` are those of the first values.
Slots to_slots(const hivm::Interface& interface, const nb::list& values, const nb::list& names) {
  require_count(interface, values.size());
  Slots slots;
  for (size_t k = 0; k < values.size(); ++k) {
    try {
      slots.push_back(to_slot(values[k], interface.parameters[k]));
    } catch (const KernelError& error) {
      fail(interface, "argument '" + nb::cast<std::string>(names[k]) + "' " + error.what());
    }
  }
  return slots;
}

void launch_on_machine(const hivm::Kernel& kernel, int64_t blocks, Slots slots, int threads,
                       const std::vector<std::pair<uintptr_t, uintptr_t>>& memory, uint64_t locks, uint64_t workspace) {
  hivm::Call call{
      .blocks = blocks, .slots = std::move(slots), .locks = locks, .workspace = workspace, .threads = threads};
  for (const auto& [start, bytes] : memory) call.memory.push_back({start, bytes});
  call.interrupted = [] {
    const nb::gil_scoped_acquire locked;
    return PyErr_CheckSignals() != 0;
  };
  try {
    const nb::gil_scoped_release unlocked;
    kernel.launch(std::move(call));
  } catch (const Interrupted&) {
    throw nb::python_error();
  }
}

void define_interface(nb::module_& module) {
  nb::class_<hivm::Interface>(module, "Interface")
      .def("__init__",
           [](hivm::Interface* self, std::string_view hivm) {
             new (self) hivm::Interface(hivm::interface_of(generic::read(hivm)));
           })
      .def_ro("name", &hivm::Interface::name)
      .def_ro("workspace_bytes", &hivm::Interface::workspace_bytes)
      .def_ro("locks", &hivm::Interface::locks)
      .def_ro("lock_value", &hivm::Interface::lock_value)
      .def("slots", to_slots)
      .def("fail", fail);
}

void define_machine(nb::module_& module) {
  nb::class_<hivm::Kernel>(module, "MachineKernel")
      .def(nb::init<std::string_view>())
      .def_prop_ro("interface", &hivm::Kernel::interface)
      .def("launch", launch_on_machine, nb::arg("blocks"), nb::arg("slots"), nb::arg("threads"),
           nb::arg("memory") = nb::list(), nb::arg("locks") = 0, nb::arg("workspace") = 0);
}

void define_cann(nb::module_& module) {
  nb::class_<cann::Runtime>(module, "CannRuntime")
      .def_static(
          "open", [](const nb::bytes& path) { return new cann::Runtime(path.c_str()); }, nb::rv_policy::reference)
      .def("soc", &cann::Runtime::soc)
      .def("register",
           [](cann::Runtime& runtime, int device, const hivm::Interface& interface, const nb::bytes& binary) {
             const std::string copy(binary.c_str(), binary.size());
             const nb::gil_scoped_release unlocked;
             return reinterpret_cast<uintptr_t>(
                 runtime.register_kernel(device, interface.name, copy, interface.task.cubes == 0));
           })
      .def("launch", [](const cann::Runtime& runtime, uintptr_t kernel, const hivm::Interface& interface, int device,
                        uint32_t blocks, const Slots& slots, uint64_t locks, uint64_t workspace, uint64_t stream) {
        require_count(interface, slots.size());
        const nb::gil_scoped_release unlocked;
        const auto* handle = reinterpret_cast<const void*>(kernel);  // NOLINT(performance-no-int-to-ptr)
        runtime.launch({handle, device, blocks, locks, workspace, stream, interface.parameters, slots});
      });
}

}  // namespace
}  // namespace jumar::bindings

NB_MODULE(_engines, module) {
  nanobind::set_leak_warnings(false);
  jumar::bindings::translate_errors();
  jumar::bindings::define_interface(module);
  jumar::bindings::define_machine(module);
  jumar::bindings::define_cann(module);
}
