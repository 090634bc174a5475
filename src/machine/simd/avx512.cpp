#if defined(__x86_64__)
#define JUMAR_VECTOR_BYTES 64
#include "machine/simd/table.h"

namespace jumar::machine {

const Routines kAvx512Routines = kTable;

}  // namespace jumar::machine
#endif
