// The machine's inner loops, built once per instruction set. All may read up to 128 bytes past their sources.
#pragma once

#include "jumar/machine.h"

namespace jumar::machine {

// A source that is not stepped through is one value, repeated to fill 64 bytes.
struct Source {
  const void* data;
  bool steps = true;
};

using Elementwise = void (*)(void* to, Source a, Source b, int64_t count);
using Conversion = void (*)(void* to, const void* from, int64_t count);

struct Routines {
  // Null where there is none. Floats are F32.
  Elementwise (*elementwise)(Op op, Type type);
  // To and from float. Integers saturate, and must be whole already; floats round to nearest even.
  Conversion (*widen)(Type from);
  Conversion (*narrow)(Type to);
  void (*round)(Rounding rounding, float* to, const float* from, int64_t count);
  // to[i] = op(from[2i], from[2i + 1]), for Add, Max or Min. It may work in place.
  void (*pair_up)(Op op, float* to, const float* from, int64_t pairs);
  // The same as six rounds of pair_up with Add.
  void (*sum_repeats)(float* to, const float* from, int64_t repeats);
  // In any order.
  float (*fold)(Op op, const float* from, int64_t count);
  // `count` is a multiple of 16, and `type` is F32 or I32.
  void (*compare)(Relation relation, Type type, uint8_t* bits, Source a, Source b, int64_t count);
  void (*select)(int64_t size, void* to, const uint8_t* bits, Source a, Source b, int64_t count);
  // A multiple of 128 bytes, with no overlap.
  void (*copy)(void* to, const void* from, int64_t bytes);
};

extern const Routines kPortableRoutines, kAvx2Routines, kAvx512Routines;

const Routines& routines();

}  // namespace jumar::machine
