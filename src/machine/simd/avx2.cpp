#if defined(__x86_64__)
#define JUMAR_VECTOR_BYTES 32
#include "machine/simd/table.h"

namespace jumar::machine {

const Routines kAvx2Routines = kTable;

}  // namespace jumar::machine
#endif
