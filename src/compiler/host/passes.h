// The passes that fit the IR to a CPU. Each has a file of its name.
#pragma once

#include "ir/ir.h"
#include "support/isa.h"

namespace jumar::host {

// Converts the operands of each product to a type that a micro-kernel takes.
void prepare_dots(ir::Function& function, const HostTarget& target);

// Computes on 16- and 8-bit floats in float32, rounding after each op, so that only casts remain on them.
void widen_narrow_floats(ir::Function& function);

// Makes each tile that enters or leaves a Loop or an If a value of its own, which can be placed in the op's storage.
// Must be last, as simplify() would merge the copies.
void isolate_carried_tiles(ir::Function& function);

}  // namespace jumar::host
