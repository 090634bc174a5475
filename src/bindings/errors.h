#pragma once

#include <nanobind/nanobind.h>

#include "support/error.h"

namespace jumar::bindings {

// Makes Jumar's exceptions those of jumar.errors.
inline void translate_errors() {
  nanobind::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    const auto raise_as = [](const char* name, const std::exception& error) {
      const std::string text = error.what();
      const nanobind::object message = nanobind::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
      PyErr_SetObject(nanobind::module_::import_("jumar.errors").attr(name).ptr(), message.ptr());
    };
    try {
      std::rethrow_exception(thrown);
    } catch (const CompileError& error) {
      raise_as("CompileError", error);
    } catch (const KernelError& error) {
      raise_as("KernelError", error);
    } catch (const SetupError& error) {
      raise_as("SetupError", error);
    }
  });
}

}  // namespace jumar::bindings
