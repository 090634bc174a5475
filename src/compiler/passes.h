// The passes over Jumar's IR that every back end shares. Each has a file of its name.
#pragma once

#include "ir/generic.h"
#include "ir/ir.h"

namespace jumar::compiler {

inline constexpr int64_t kMaxTileElements = int64_t{1} << 24;

// Builds the module's public function in `function`, with calls inlined and branches turned into Ifs.
void import_ttir(const generic::Module& module, ir::Function& function);

// Folds, merges equal ops, and drops what is dead.
void simplify(ir::Function& function);
void remove_dead_code(ir::Function& function);

// The vendor's compiler turns a reduction of (value, index) to the least or greatest value into the vector unit's own,
// which counts positions and never reads the indices. Does the same, with a warning wherever that may change a result.
std::vector<std::string> index_by_position(ir::Function& function);

// An Ascend core has two vector sub-cores. Repeats what depends on SubVecId once for each, in step.
void expand_sub_cores(ir::Function& function);

// Where control flow only adds scalars to a tile of pointers or offsets, carries their sum instead of the tile.
void carry_scalar_offsets(ir::Function& function);

// Gives each access the form in ir/access.h: a base and strides for its pointers, and a box for its mask.
void analyse_addresses(ir::Function& function);

// Folds an addition into the product before it.
void fuse_dot_additions(ir::Function& function);

// Reads and writes column-major tiles along their memory, and transposes them afterwards.
void orient_accesses(ir::Function& function);

}  // namespace jumar::compiler
