// The table of routines, for the JUMAR_VECTOR_BYTES that the including file defines.
#pragma once

#include "machine/simd/across_lanes.h"
#include "machine/simd/convert.h"
#include "machine/simd/elementwise.h"

namespace jumar::machine {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

constexpr Routines kTable{elementwise, widen, narrow,        round_to_whole, pair_up,
                          sum_repeats, fold,  compare_lanes, select_lanes,   copy_vectors};

}  // namespace
}  // namespace jumar::machine
