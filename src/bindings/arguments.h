#pragma once

#include <nanobind/nanobind.h>

#include "support/kernel_abi.h"

namespace jumar::bindings {

// The slot that a kernel's parameter of that type gets for a Python value. Throws KernelError with the bare cause.
uint64_t to_slot(nanobind::handle value, Elem type);

}  // namespace jumar::bindings
