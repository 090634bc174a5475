#pragma once

#include "runtime/routines.h"

namespace jumar::simd {

// The routines that are built once per instruction set.
struct Table {
  JumarDot *dot_f32, *dot_f64, *dot_i32, *dot_i64;
  decltype(jumar_transpose)* transpose;
  JumarDot *dot_i16, *dot_bf16, *dot_i8;  // null where the set has no use for them
};

extern const Table kPortable, kAvx2, kAvx512;

}  // namespace jumar::simd
