#include <unordered_set>
#include <utility>

#include "compiler/npu/passes.h"
#include "ir/access.h"
#include "ir/builder.h"

namespace jumar::npu {
namespace {

using namespace ir;
using enum Opcode;

bool only_reads(Rmw kind, const Access& access) {
  if (kind == Rmw::CompareAndSwap) return access.data == access.expected;
  return (kind == Rmw::Add || kind == Rmw::Or || kind == Rmw::Xor) && constant_bits(access.data) == 0;
}

}  // namespace

void plain_accesses(Function& function) {
  std::unordered_set<const Value*> used;
  walk(function.body, [&](const Op& op) {
    for (Value* operand : op.operands) used.insert(resolved(operand));
  });
  rewrite(function, function.body, [&](Builder& builder, Op& op) {
    if (op.code != Load && op.code != Atomic) return false;
    Access access = Access::of(op);
    Value* result = op.result();
    if (op.code == Load) {
      if (uniform_scalar(access.data) != nullptr) return false;
      Value* other = std::exchange(access.data, builder.constant(result->type, 0));
      Op* load = builder.add(Load, {}, {result->type}, op.attributes);
      access.write_to(*load);
      result->replacement =
          access.mask == nullptr ? load->result() : builder.select(access.mask, load->result(), other);
      return true;
    }
    // Programs take the lock in order, so a program that polls with it would keep later ones from ever answering.
    const bool reads = only_reads(op.mode<Rmw>(), access);
    if (!used.contains(result) && !reads) op.results.clear();
    if (reads || (op.results.empty() && op.mode<Rmw>() == Rmw::Exchange)) {
      op.code = reads ? Load : Store;
      op.attributes[0] = static_cast<int64_t>(Order::Atomic);
      if (reads) access.data = builder.constant(result->type, 0);
      access.expected = nullptr;
      access.write_to(op);
    }
    return false;
  });
}

}  // namespace jumar::npu
