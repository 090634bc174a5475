#pragma once

#include "hivm/step.h"

namespace jumar::hivm {

struct Function {
  Body body;
  std::vector<Shape> shapes;  // of every value
  bool meets_ranks = false;   // whether it has a barrier between ranks
};

// Looks every op and routine up in the tables. Throws CompileError, at its source line, for one that they lack.
Function translate(const generic::Module& module, const generic::Op& function);

}  // namespace jumar::hivm
