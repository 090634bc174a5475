#if defined(__x86_64__)
#define JUMAR_VECTOR_BYTES 32
#include "machine/simd/across_lanes.h"
#include "machine/simd/convert.h"
#include "machine/simd/elementwise.h"

namespace jumar::machine {

const Routines kAvx2Routines{elementwise, widen, narrow,        round_to_whole, pair_up,
                             sum_repeats, fold,  compare_lanes, select_lanes,   copy_vectors};

}  // namespace jumar::machine
#endif
