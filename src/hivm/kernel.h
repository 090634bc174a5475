// Runs the vendor compiler's final HIVM for a 910B on the machine.
#pragma once

#include "hivm/interface.h"
#include "hivm/translate.h"

namespace jumar::hivm {

struct Call {
  int64_t blocks = 1;
  std::vector<uint64_t> slots;          // one per parameter of the interface; a float is in its own format
  std::vector<machine::Window> memory;  // beyond the arena and the symmetric heaps
  // If these are 0, the launch brings its own.
  uint64_t locks = 0, workspace = 0;
  int threads = 0;
  bool (*interrupted)() = nullptr;
};

// It may be launched from several threads at once.
class Kernel {
 public:
  // `hivm` is in generic form. Throws CompileError, which names the source line, for anything that cannot run.
  explicit Kernel(std::string_view hivm);

  [[nodiscard]] const Interface& interface() const { return interface_; }

  // Throws KernelError, or Interrupted.
  void launch(Call call) const;

 private:
  friend class Execution;

  Interface interface_;
  Function cube_, vector_;  // empty for a kind of core that the kernel does not use
};

}  // namespace jumar::hivm
