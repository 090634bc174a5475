#include <fmt/format.h>

#include "compiler/npu/passes.h"

namespace jumar::npu {
namespace {

using namespace ir;

void check(Elem elem, const Chip& chip, const Location& where) {
  const bool byte_float = is_float(elem) && info(elem).bits == 8;
  const bool standard = elem == Elem::E4M3 || elem == Elem::E5M2;
  if (elem != Elem::F64 && (!byte_float || (standard && chip.is_950))) return;
  throw CompileError(fmt::format("{} has no {}; it supports bool, signed and unsigned integers of 8 to 64 bits, {}"
                                 "fp16, bf16 and fp32",
                                 chip.name, byte_float ? fmt::format("fp8 ({})", info(elem).name) : "fp64",
                                 chip.is_950 ? "fp8e4nv, fp8e5, " : ""),
                     where);
}

void check_dot(const Op& dot, const Chip& chip) {
  const Elem a = dot.operands[0]->type.elem;
  const Elem b = dot.operands[1]->type.elem;
  if (is_float(dot.result()->type.elem) ? is_float(a) && is_float(b) : a == Elem::I8 && b == Elem::I8) return;
  throw CompileError(fmt::format("{} has no tl.dot of {} and {} into {}; it multiplies floats into floats, and int8 "
                                 "into int32",
                                 chip.name, info(a).name, info(b).name, info(dot.result()->type.elem).name),
                     *dot.where);
}

}  // namespace

void check_types(const Function& function, const Chip& chip) {
  walk(function.body, [&](const Op& op) {
    const Location& where = op.where != nullptr ? *op.where : function.where;
    for (const Value* result : op.results) check(result->type.elem, chip, where);
    if (op.code == Opcode::Dot) check_dot(op, chip);
  });
  for (const Value* parameter : function.body.arguments) check(parameter->type.elem, chip, function.where);
}

}  // namespace jumar::npu
