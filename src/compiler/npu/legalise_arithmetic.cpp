#include <algorithm>

#include "compiler/npu/passes.h"
#include "ir/builder.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

// On the 910B, the vendor's compiler sign-extends a tile of 16 or 32 bits even when told not to.
Value* zero_extended(Builder& builder, Value* value, Elem elem) {
  const int bits = info(value->type.elem).bits;
  Value* wide = builder.convert(value, elem);
  return bits == 1 ? wide : builder.binary(And, wide, builder.constant(wide->type, (int64_t{1} << bits) - 1));
}

Value* legal_cast(Builder& builder, const Op& op) {
  Value* input = op.operands[0];
  const Type& type = op.result()->type;
  const Elem from = input->type.elem;
  const auto pick = [&](int64_t bits) {
    return builder.select(input, builder.constant(type, bits), builder.constant(type, 0));
  };
  switch (op.code) {
    case ExtendS:
      return from == Elem::I1 ? pick(-1) : nullptr;
    case ExtendU:
      return type.is_tile() && from > Elem::I8 ? zero_extended(builder, input, type.elem) : nullptr;
    case Truncate:
      if (type.elem != Elem::I1) return nullptr;
      input = builder.convert(input, Elem::I32);
      input = builder.binary(And, input, builder.constant(input->type, 1));
      return builder.compare(Predicate::Ne, input, builder.constant(input->type, 0));
    case SToF:
    case UToF:
      if (from == Elem::I1) return pick(static_cast<int64_t>(encode_float(type.elem, op.code == SToF ? -1 : 1)));
      if (op.code == UToF && from != Elem::I64) {
        input = zero_extended(builder, input, from == Elem::I32 ? Elem::I64 : Elem::I32);
      } else if (type.elem == Elem::F32 ||
                 (type.is_tile() && op.code == SToF && from < Elem::I32 && type.elem == Elem::F16)) {
        return nullptr;
      }
      return builder.convert(builder.make(from == Elem::I64 ? op.code : SToF, type.with(Elem::F32), {input}),
                             type.elem);
    case FToS:
    case FToU: {
      const Elem whole = op.code == FToU && type.elem == Elem::I32 ? Elem::I64 : std::max(type.elem, Elem::I32);
      if (from == Elem::F32 && whole == type.elem) return nullptr;
      const Opcode code = whole == type.elem ? op.code : FToS;
      return builder.convert(builder.make(code, type.with(whole), {builder.convert(input, Elem::F32)}), type.elem);
    }
    case FCast:
      if (from == Elem::F32 || type.elem == Elem::F32) return nullptr;
      return builder.make(FCast, type, {builder.convert(input, Elem::F32)}, op.attributes);
    default:
      return nullptr;
  }
}

bool is_cast(Opcode code) { return code >= ExtendS && code <= Bitcast; }

// The same op on operands of another type.
Value* computed_in(Builder& builder, const Op& op, Elem from, const std::function<Value*(Value*)>& widen) {
  Values operands = op.operands;
  for (size_t index = op.code == Select ? 1 : 0; index < operands.size(); ++index) {
    if (operands[index]->type.elem == from) operands[index] = widen(operands[index]);
  }
  const Type& type = op.result()->type;
  const bool compares = op.code == Compare || op.code == FCompare;
  Op* wide = builder.add(op.code, operands, {compares ? type : operands.back()->type}, op.attributes);
  wide->text = op.text;
  return builder.convert(wide->result(), type.elem);
}

bool reads_unsigned(const Op& op) {
  if (op.code == Compare) return op.mode<Predicate>() >= Predicate::LtU;
  return op.code == DivU || op.code == RemU || op.code == ShrU || op.code == MinU || op.code == MaxU;
}

Value* legal_on_flags(Builder& builder, const Op& op) {
  const Values& in = op.operands;
  const auto negated = [&](Value* flag) { return builder.binary(Xor, flag, builder.constant(flag->type, 1)); };
  if (op.code == And || op.code == Or || op.code == Xor) return nullptr;
  if (op.code == Add || op.code == Sub || op.code == Mul)
    return builder.binary(op.code == Mul ? And : Xor, in[0], in[1]);
  if (op.code == Select) {
    if (!in[0]->type.is_tile()) return nullptr;
    return builder.binary(Or, builder.binary(And, in[0], in[1]), builder.binary(And, negated(in[0]), in[2]));
  }
  return computed_in(builder, op, Elem::I1, [&](Value* flag) {
    return builder.make(reads_unsigned(op) ? ExtendU : ExtendS, flag->type.with(Elem::I32), {flag});
  });
}

Value* legal_elementwise(Builder& builder, const Op& op) {
  if (is_cast(op.code)) return legal_cast(builder, op);
  const Values& in = op.operands;
  const Type& type = in.back()->type;
  if (type.elem == Elem::I1) return legal_on_flags(builder, op);
  const bool has_unit = type.is_tile() && type.elem >= Elem::F16 && op.code != FRem;
  if (is_narrow_float(type.elem) && !has_unit && (op.code != Select || type.is_tile())) {
    return computed_in(builder, op, type.elem, [&](Value* value) { return builder.convert(value, Elem::F32); });
  }
  switch (op.code) {
    case SubSaturated: {
      Value* difference = builder.binary(Sub, in[0], in[1]);
      Value* signs = builder.binary(And, builder.binary(Xor, in[0], in[1]), builder.binary(Xor, in[0], difference));
      Value* limit = builder.binary(Xor, builder.binary(ShrS, in[0], builder.index(63)), builder.index(INT64_MAX));
      return builder.select(builder.compare(Predicate::Lt, signs, builder.index(0)), limit, difference);
    }
    case MulHighU: {
      if (type.elem == Elem::I64) return nullptr;
      Value* product =
          builder.binary(Mul, zero_extended(builder, in[0], Elem::I64), zero_extended(builder, in[1], Elem::I64));
      Value* bits = builder.constant(product->type, info(type.elem).bits);
      return type.is_tile() ? nullptr : builder.convert(builder.binary(ShrU, product, bits), type.elem);
    }
    case ShrU: {
      const int64_t kept = info(type.elem).bits - constant_bits(in[1]).value_or(0);
      if (!type.is_tile() || kept <= 0 || kept >= info(type.elem).bits) return nullptr;
      return builder.binary(And, builder.binary(ShrS, in[0], in[1]),
                            builder.constant(type, static_cast<int64_t>((uint64_t{1} << kept) - 1)));
    }
    case Fma:
      return builder.binary(FAdd, builder.binary(FMul, in[0], in[1]), in[2]);
    case Abs:
      return builder.binary(MaxS, in[0], builder.binary(Sub, builder.constant(type, 0), in[0]));
    default:
      return nullptr;
  }
}

// The vendor's routines print every integer as signed.
void widen_unsigned(Builder& builder, Op& print) {
  for (size_t index = 0; index < print.operands.size(); ++index) {
    Value*& operand = print.operands[index];
    if (operand->type.elem >= Elem::I64 || print.attributes[index + 1] != 0) continue;
    operand = zero_extended(builder, operand, operand->type.elem == Elem::I32 ? Elem::I64 : Elem::I32);
    print.attributes[index + 1] = 1;
  }
}

// The cube unit sums in 32 bits, from operands of one type.
Value* legal_dot(Builder& builder, const Op& op) {
  const Type& type = op.result()->type;
  const Elem sum = is_float(type.elem) ? Elem::F32 : Elem::I32;
  Values in = op.operands;
  if (type.elem == sum && in[0]->type.elem == in[1]->type.elem) return nullptr;
  if (in[0]->type.elem != in[1]->type.elem) in = {builder.convert(in[0], sum), builder.convert(in[1], sum), in[2]};
  in[2] = constant_bits(in[2]) == 0 ? builder.constant(type.with(sum), 0) : builder.convert(in[2], sum);
  return builder.convert(builder.make(Dot, type.with(sum), in), type.elem);
}

// The vendor's compiler folds a narrowing of an integer product into the cube's output stage, which saturates and
// scales. A mask of the bits that stay keeps the two apart.
void shield_integer_products(Function& function) {
  bool has_product = false;
  walk(function.body, [&](const Op& op) { has_product |= op.code == Dot && is_integer(op.result()->type.elem); });
  if (!has_product) return;
  rewrite(function, function.body, [](Builder& builder, Op& op) {
    if (op.code != Truncate || op.operands[0]->type.elem != Elem::I32) return false;
    const int64_t kept = (int64_t{1} << info(op.result()->type.elem).bits) - 1;
    op.operands[0] = builder.binary(And, op.operands[0], builder.constant(op.operands[0]->type, kept));
    return false;
  });
}

}  // namespace

void legalise_arithmetic(Function& function) {
  for (bool changed = true; changed;) {
    changed = false;
    rewrite(function, function.body, [&](Builder& builder, Op& op) {
      if (op.code == Print) widen_unsigned(builder, op);
      if (op.kind() != OpClass::Elementwise && op.code != Dot) return false;
      op.result()->replacement = op.code == Dot      ? legal_dot(builder, op)
                                 : op.code == Extern ? expand_libdevice(builder, op)
                                                     : legal_elementwise(builder, op);
      changed |= op.result()->replacement != nullptr;
      return op.result()->replacement != nullptr;
    });
  }
  shield_integer_products(function);
}

}  // namespace jumar::npu
