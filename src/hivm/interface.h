// What a launch must know of a kernel, on the machine or on a chip. The final HIVM says it all.
#pragma once

#include <string>
#include <vector>

#include "ir/generic.h"
#include "jumar/launch.h"
#include "support/elem.h"

namespace jumar::hivm {

// The address for cross-core flags, the locks and the workspace come before the kernel's own parameters.
inline constexpr size_t kLeadingParameters = 3;

struct Interface {
  std::string name;
  Location where;
  std::vector<Elem> parameters;  // after the leading ones, and with the grid's sizes
  machine::Task task;
  int64_t workspace_bytes = 0;  // per block
  int64_t locks = 0, lock_value = 0;
};

// A mixed kernel has an entry point for each kind of core.
struct Entries {
  const generic::Op *cube = nullptr, *vector = nullptr;
};

// These throw CompileError for a module that is not the final HIVM of one kernel.
Entries entries_of(const generic::Module& module);
Interface interface_of(const generic::Module& module);

}  // namespace jumar::hivm
