#pragma once

#include "hivm/translate.h"

namespace jumar::hivm {

// Throws CompileError for code that the vendor's compiler is known to have got wrong.
void refuse_miscompiles(const Function& function);

}  // namespace jumar::hivm
