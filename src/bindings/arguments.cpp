#include "bindings/arguments.h"

namespace jumar::bindings {

namespace nb = nanobind;

namespace {

nb::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

bool has_true(nb::handle value, nb::handle attribute) { return nb::getattr(value, attribute, nb::none()).is(Py_True); }

uint64_t to_integer(nb::handle value) {
  const uint64_t bits = PyLong_AsUnsignedLongLongMask(value.ptr());
  if (bits == UINT64_MAX && PyErr_Occurred() != nullptr) throw nb::python_error();
  return bits;
}

uint64_t to_address(nb::handle value) {
  static const nb::handle kDataPtr = interned("data_ptr");
  static const nb::handle kIsCpu = interned("is_cpu");
  static const nb::handle kIsCuda = interned("is_cuda");
  static const nb::handle kIsNpu = interned("is_npu");
  if (value.is_none()) return 0;
  if (PyLong_Check(value.ptr())) return to_integer(value);
  if (has_true(value, kIsCpu)) throw KernelError("is a CPU tensor; move it to the device with .npu()");
  // Under transfer_to_npu, a tensor claims to be both.
  if (has_true(value, kIsCuda) && !has_true(value, kIsNpu)) {
    throw KernelError("is a CUDA tensor; move it to the device with .npu()");
  }
  const nb::object address = nb::steal(PyObject_CallMethodNoArgs(value.ptr(), kDataPtr.ptr()));
  if (!address.is_valid()) throw nb::python_error();
  return to_integer(address);
}

}  // namespace

uint64_t to_slot(nb::handle value, Elem type) {
  if (type == Elem::Ptr) return to_address(value);
  if (!is_float(type)) return to_integer(value);
  const double real = PyFloat_AsDouble(value.ptr());
  if (real == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return encode_float(type, real);
}

}  // namespace jumar::bindings
