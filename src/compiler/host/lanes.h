// Moves one vector between registers and memory. A lane that is off never touches memory.
#pragma once

#include "compiler/host/llvm_builder.h"

namespace jumar::host {

// Which lanes are on.
struct Guard {
  Val whole;                 // a scalar: every lane is inside the box
  std::function<Val()> box;  // the lanes inside the box; built only where it is needed
  Val rest;                  // optional: a further mask

  [[nodiscard]] Val mask() const { return rest ? box() & rest : box(); }
};

// Lane k is at pointer + k * step + spread[k] * scale, in bytes.
struct Lanes {
  int count = 1;
  Val pointer;
  Val step;
  Val spread;  // optional
  Guard guard;
  int64_t scale = 1;
};

// `other` gives the type, and the lanes that are off. The result may be a scalar, if all lanes are equal.
Val load_lanes(const Lanes& lanes, const Val& other);
void store_lanes(const Lanes& lanes, const Val& value);

// 0, step, 2 * step, ...
Val ramp(LlvmBuilder& builder, Ty type, int64_t step = 1);
Val reversed(const Val& vector);
Val interleaved(const Val& even, const Val& odd);
// Lanes first, first + step, ...
Val lanes_of(const Val& vector, int first, int count, int step = 1);

// In memory a boolean is a byte.
inline Kind memory_kind(Kind kind) { return kind == Kind::I1 ? Kind::I8 : kind; }
inline Val to_memory(const Val& value) { return value.builder->cast("zext", value, memory_kind(value.type.kind)); }
inline Val from_memory(const Val& value, Kind kind) {
  return kind == Kind::I1 ? value.builder->compare("ne", value, like(value, 0)) : value;
}

}  // namespace jumar::host
