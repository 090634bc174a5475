#define JUMAR_VECTOR_BYTES 16
#include "machine/simd/table.h"

namespace jumar::machine {

const Routines kPortableRoutines = kTable;

}  // namespace jumar::machine
