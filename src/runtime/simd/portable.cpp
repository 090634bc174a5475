#include "runtime/simd/dot.h"
#include "runtime/simd/table.h"
#include "runtime/simd/transpose.h"

namespace jumar::simd {

const Table kPortable{dot<float, 16>, dot<double, 16>, dot<uint32_t, 16>, dot<uint64_t, 16>, transpose<16>};

}  // namespace jumar::simd
