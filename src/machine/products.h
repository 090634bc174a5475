// What Mmad and the Matmul object share: operands are widened to four-byte words, and multiplied by the host's
// routines.
#pragma once

#include "machine/core.h"

namespace jumar::machine {

// F32 or I32.
Type sum_type_of(Type operand);

// Widens dense elements to the sum type. It may read 128 bytes past them.
void widen_words(Type type, void* to, const void* from, int64_t count, bool hf32);

// sums = addend + a * b, all dense. `addend` may be null, or `sums`.
void multiply(Type sum_type, void* sums, const void* addend, const void* a, const void* b, int64_t m, int64_t n,
              int64_t k);

// Words that stay the calling thread's until it asks for the same one again, or its core gives up its turn.
enum class Work : uint8_t { A, B, Sums, Staging, Panel };
uint32_t* work_area(Work which, int64_t words);

}  // namespace jumar::machine
