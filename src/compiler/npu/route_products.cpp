// The vendor's compiler copies straight between global memory and the cube's blocked layout wherever a product meets a
// load or a store. That is right only for contiguous rows that start at the corner of the tile. The rest goes through
// the vector core.
//
// What stops it is an op whose effect it cannot see through: a factor of 1 or an offset of 0, made from the grid's
// size.
#include <algorithm>

#include "compiler/npu/passes.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

Value* opaque_one(Builder& builder) {
  Value* blocks = builder.make(NumPrograms, {Elem::I32}, {}, {0});
  return builder.binary(MinS, blocks, builder.constant(blocks->type, 1));
}

Value* through_vector_core(Builder& builder, Value* tile) {
  const bool real = is_float(tile->type.elem);
  Value* one = opaque_one(builder);
  one = builder.convert(real ? builder.make(SToF, {Elem::F32}, {one}) : one, tile->type.elem);
  return builder.binary(real ? FMul : Mul, tile, builder.broadcast(one, tile->type.shape));
}

bool suits_the_cube(const Access& access) {
  const auto from_zero = [](const Access::Axis& axis) { return constant_bits(axis.begin) == 0; };
  const bool has_rows = access.data->type.shape.back() == 1 || constant_bits(access.axes.back().stride) == 1;
  return has_rows && loop_depth(access) == 0 && std::ranges::all_of(access.axes, from_zero);
}

// On the 910B, a product of a masked load covers only the box, and leaves stale numbers in the rest of its result. That
// of a slice covers the slice.
Value* with_padding(Builder& builder, Value* tile) {
  if (tile->is(Transpose)) return builder.transpose(with_padding(builder, tile->operand(0)), tile->def->attributes);
  Values operands{tile, builder.binary(Sub, builder.convert(opaque_one(builder), Elem::I64), builder.index(1))};
  operands.resize(1 + tile->type.shape.size(), builder.index(0));
  return builder.make(Slice, tile->type, operands, Shape(tile->type.shape.size(), 1));
}

Value* routed_operand(Builder& builder, Value* tile, const Chip& chip) {
  bool reshaped = false;
  const Value* source = tile;
  for (; source->is(Reshape) || source->is(Transpose) || source->is(Slice); source = source->operand(0)) {
    reshaped |= !source->is(Transpose);
  }
  if (!source->is(Load)) return tile;
  const Access access = Access::of(*source->def);
  if (reshaped || !suits_the_cube(access)) return through_vector_core(builder, tile);
  if (chip.is_950 || std::ranges::equal(access.axes, source->type.shape, is_whole)) return tile;
  return tile->type.rank() == 2 ? with_padding(builder, tile) : through_vector_core(builder, tile);
}

bool is_product(const Value* tile) {
  if (tile->is(FCast)) return is_product(tile->operand(0));
  if (!tile->is(Loop) && !tile->is(If)) return tile->is(Dot);
  const auto index = std::ranges::find(tile->def->results, tile) - tile->def->results.begin();
  return std::ranges::any_of(tile->def->blocks,
                             [&](const Block* block) { return is_product(block->yielded()[index]); });
}

}  // namespace

void route_products(Function& function, const Chip& chip) {
  rewrite(function, function.body, [&](Builder& builder, Op& op) {
    if (op.code == Dot) {
      for (const size_t side : {0, 1}) op.operands[side] = routed_operand(builder, op.operands[side], chip);
    } else if (op.code == Store || op.code == Atomic) {
      Access access = Access::of(op);
      if (is_product(access.data) && !suits_the_cube(access)) access.data = through_vector_core(builder, access.data);
      access.write_to(op);
    }
    return false;
  });
}

}  // namespace jumar::npu
