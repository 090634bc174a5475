// Barriers, the vendor's shmem calls, and printing.
#include "compiler/npu/printer.h"

namespace jumar::npu {

using namespace ir;

void Printer::drain_pipes() { out_.effect("hivm.hir.pipe_barrier[<PIPE_ALL>]"); }

Vals Printer::call(const Op& op) {
  if (op.code == Opcode::Clock) throw CompileError("polling with a timeout runs on the host engine only", *op.where);
  if (op.text == "jumar_grid_barrier") {
    out_.effect(mixed_ ? "hivm.hir.sync_block[<ALL>, 15] tcube_pipe = <PIPE_ALL> tvector_pipe = <PIPE_ALL>"
                       : "hivm.hir.sync_block[<ALL_VECTOR>, 15] tvector_pipe = <PIPE_ALL>");
    return op.results.empty() ? Vals{} : Vals{out_.constant(Elem::I64, 0)};
  }
  if (!op.text.starts_with("aclshmem")) {
    throw CompileError(fmt::format("the call of {} runs on the host engine only", op.text), *op.where);
  }
  const bool barrier = op.text.find("barrier") != std::string::npos;
  const bool waits = barrier || op.text.find("wait") != std::string::npos;
  const bool writes = op.results.empty() && !barrier;
  Vals operands;
  const Vals one{out_.index(1)};
  for (Value* operand : op.operands) {
    operands.push_back(operand->type.elem == Elem::Ptr ? memory(operand, out_.index(0), one, one) : of(operand));
  }
  const std::string symbol = op.text == "aclshmem_barrier_all" && !mixed_ ? "aclshmemx_barrier_all_vec" : op.text;
  std::string text = fmt::format(
      R"(hivm.hir.custom {{hivm.is_distributed, hivm.pipe = #hivm.pipe<PIPE_S>, hivm.tcore_type = #hivm.tcore_type<{0}>, )"
      R"(hivm.vf_mode = #hivm.vf_mode<SIMD>, {1}symbol = "{2}"}} "dist.{2}")",
      mixed_ && !writes ? "CUBE_AND_VECTOR" : "VECTOR", waits || writes ? "" : "no_side_effect, ", symbol);
  if (!operands.empty()) text += MlirBuilder::format(" ins({:v})", operands);

  // The call runs on the scalar unit, which is ahead of the copies before it.
  if (waits || writes) drain_pipes();
  if (!op.results.empty()) {
    const Ty type = Ty::of(op.result()->type);
    return {out_.op(type, "{} -> {}", text, type.text())};
  }
  out_.when(mixed_ && writes ? meet_cores() : out_.constant(Elem::I1, 1), {}, [&] {
    out_.effect("{}", text);
    return Vals{};
  });
  if (writes) drain_pipes();
  if (mixed_ && writes) meet_cores();
  return {};
}

// A mixed kernel writes to a peer once, while the cube core and both its vector cores stand still.
Val Printer::meet_cores() {
  out_.effect("hivm.hir.sync_block_set[<VECTOR>, <PIPE_MTE3>, <PIPE_S>] flag = 13");
  out_.effect("hivm.hir.sync_block_wait[<CUBE>, <PIPE_MTE3>, <PIPE_S>] flag = 13");
  drain_pipes();
  out_.effect("hivm.hir.sync_block_set[<CUBE>, <PIPE_FIX>, <PIPE_S>] flag = 14");
  out_.effect("hivm.hir.sync_block_wait[<VECTOR>, <PIPE_FIX>, <PIPE_S>] flag = 14");
  return out_.compare("eq", out_.op({}, "hivm.hir.get_sub_block_idx -> i64"), out_.constant(Elem::I64, 0));
}

void Printer::report(const Op& op) {
  if (op.code == Opcode::Assert) {
    // The compiler's own checks of 32-bit masks would make every launch need the vendor's debug workspace.
    if (op.attributes.empty()) out_.call("triton_assert", of(op.operands), {}, "msg = " + quoted(op.text));
    return;
  }
  Vals operands = of(op.operands);
  // The vendor's routines print every integer as signed, and uint64 has no wider type.
  bool hex = op.attributes[0] != 0;
  for (size_t index = 0; index < operands.size(); ++index)
    hex |= op.attributes[index + 1] == 0 && operands[index].type.elem == Elem::I64;
  if (operands.empty()) operands.push_back(out_.constant(Elem::I32, 0));
  out_.call("triton_print", operands, {}, fmt::format("hex = {}, prefix = {}", hex, quoted(op.text)));
}

}  // namespace jumar::npu
