#if defined(__x86_64__)
#include "runtime/simd/dot.h"
#include "runtime/simd/table.h"
#include "runtime/simd/transpose.h"

namespace jumar::simd {

const Table kAvx2{dot<float, 32>, dot<double, 32>, dot<uint32_t, 32>, dot<uint64_t, 32>, transpose<32>};

}  // namespace jumar::simd
#endif
