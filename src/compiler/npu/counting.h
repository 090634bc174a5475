#pragma once

#include <algorithm>

#include "ir/ir.h"

namespace jumar::npu {

inline auto exit_test(const ir::Block& body) { return std::ranges::find(body.ops, ir::Opcode::While, &ir::Op::code); }

// The range of a Loop that came from a `for`. Its values are i64, and are constants or defined before the loop.
struct Counting {
  ir::Value *first, *end, *step;
  bool upward;          // else the step is negative, or its sign is known only at run time
  ir::Values compares;  // of the counter with `end`

  static std::optional<Counting> of(const ir::Op& loop) {
    using enum ir::Opcode;
    const ir::Block& body = *loop.blocks[0];
    if (loop.attributes[0] == 0 || body.arguments.empty()) return std::nullopt;
    const ir::Value* next = body.yielded()[0];
    ir::Value* test = (*exit_test(body))->operands[0];
    const ir::Values compares = test->is(Select) ? ir::Values{test->operand(1), test->operand(2)} : ir::Values{test};
    const auto uses_counter = [&](const ir::Value* value, ir::Opcode code) {
      return value->is(code) && value->operand(0) == body.arguments[0];
    };
    if (!uses_counter(compares.front(), Compare) || !uses_counter(next, Add)) return std::nullopt;
    const bool upward = test->is(Compare) && test->def->mode<ir::Predicate>() == ir::Predicate::Lt;
    return Counting{loop.operands[0], compares[0]->operand(1), next->operand(1), upward, compares};
  }
};

}  // namespace jumar::npu
