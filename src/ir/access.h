#pragma once

#include "ir/ir.h"

namespace jumar::ir {

// The operands of a Load, Store or Atomic, by name. Element (i0, i1, ...) is at the byte address
//   base + sum(i_k * axes[k].stride) + sum(term.offsets[i0, i1, ...] * term.scale)
// and is touched only if begin <= i_k < end on every axis and `mask` holds for it.
//
// As imported, `base` is the whole tile of pointers and there are no axes or terms. After analyse_addresses it is a
// scalar, and there is one axis for each of the tile's.
struct Access {
  struct Axis {
    Value* stride;  // these three are i64 scalars, with 0 <= begin <= end <= extent
    Value* begin;
    Value* end;
  };
  struct Term {
    Value* offsets;
    int64_t scale;
  };

  Value* base = nullptr;
  Value* mask = nullptr;      // optional
  Value* data = nullptr;      // what is written, or what a load gives where it does not read
  Value* expected = nullptr;  // compare-and-swap only
  std::vector<Axis> axes;
  std::vector<Term> terms;

  static Access of(const Op& op);
  // Replaces the op's operands, and the attributes after its first.
  void write_to(Op& op) const;
};

inline bool is_access(const Op& op) {
  return op.code == Opcode::Load || op.code == Opcode::Store || op.code == Opcode::Atomic;
}

}  // namespace jumar::ir
