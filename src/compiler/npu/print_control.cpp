// The function, and its branches and loops.
#include <algorithm>
#include <unordered_set>

#include "compiler/npu/counting.h"
#include "compiler/npu/printer.h"

namespace jumar::npu {

using namespace ir;
using enum Opcode;

namespace {

std::vector<Ty> types_of(const Values& values) {
  std::vector<Ty> types;
  for (const Value* value : values) types.push_back(Ty::of(value->type));
  return types;
}

bool contains(const Op& op, bool (*wanted)(const Op&)) {
  bool found = wanted(op);
  for (const Block* block : op.blocks) walk(*block, [&](const Op& inner) { found |= wanted(inner); });
  return found;
}

}  // namespace

Printer::Printer(const Function& function, const Chip& chip) : function_(function), chip_(chip) {
  walk(function.body, [&](const Op& op) { mixed_ |= op.code == Dot; });
}

std::string Printer::run() {
  out_.set_location(function_.where);
  const Ty bytes = Ty::pointer(Elem::I8);
  Vals parameters{{"%lock", bytes}, {"%workspace", bytes}};
  for (const Value* parameter : function_.body.arguments) {
    parameters.push_back(values_[parameter] = out_.fresh(Ty::of(parameter->type)));
  }
  for (const char* name : {"%nx", "%ny", "%nz", "%x", "%y", "%z"}) {
    parameters.push_back(grid_.emplace_back(Val{name, {Ty::Scalar, Elem::I32}}));
  }

  // The vendor's lock admits each block once, in order. So one hold spans all the atomics that need it.
  std::vector<const Op*> locked;
  std::ranges::copy_if(function_.body.ops, std::back_inserter(locked),
                       [](Op* op) { return contains(*op, needs_lock); });
  // Both vector cores of a mixed kernel run this code, so each has a turn. One that waits for its turn cannot serve the
  // cube.
  const std::string_view turns = mixed_ ? "{hivm.sync_block_lock_with_subblock} " : "";
  if (!locked.empty()) {
    const std::vector<Op*>& ops = function_.body.ops;
    const auto has_product = [](const Op* op) {
      return contains(*op, [](const Op& inner) { return inner.code == Dot; });
    };
    if (std::any_of(std::ranges::find(ops, locked.front()), std::ranges::find(ops, locked.back()) + 1, has_product)) {
      throw CompileError(
          "a tl.dot between, or in a loop or branch with, atomics that need the chip's lock would hang it; only atomic "
          "add, max and min of up to 32 bits whose result is unused need none",
          *locked.front()->where);
    }
  }
  Val lock;
  for (const Op* op : function_.body.ops) {
    if (!locked.empty() && op == locked.front()) {
      lock = out_.op({Ty::MemRef, Elem::I64, {1}}, "hivm.hir.create_sync_block_lock : memref<1xi64>");
      out_.effect("hivm.hir.sync_block_lock {}lock_var({:v})", turns, lock);
    }
    if (op->code != Yield) print(*op);
    if (!locked.empty() && op == locked.back()) out_.effect("hivm.hir.sync_block_unlock {}lock_var({:v})", turns, lock);
  }

  std::string list;
  for (const Val& parameter : parameters) list += MlirBuilder::format(list.empty() ? "{:v}" : ", {:v}", parameter);
  const std::string header =
      fmt::format(R"(func.func @{}({}) attributes {{SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64, )"
                  R"(global_kernel = "local", mix_mode = "{}", parallel_mode = "simd"}})",
                  quoted(function_.name), list, mixed_ ? "mix" : "aiv");
  return out_.finish(header, function_.where);
}

Vals Printer::of(const Values& values) const {
  Vals printed;
  for (const Value* value : values) printed.push_back(of(value));
  return printed;
}

void Printer::bind(const Values& values, const Vals& printed) {
  for (size_t index = 0; index < values.size(); ++index) values_[values[index]] = printed.at(index);
}

void Printer::print(const Op& op) {
  out_.set_location(op.where != nullptr ? *op.where : function_.where);
  // A pointer that is no root is printed by the accesses that use it.
  if (op.kind() == OpClass::Elementwise && op.result()->type.elem == Elem::Ptr) return;
  bind(op.results, results(op));
}

Vals Printer::results(const Op& op) {
  switch (op.code) {
    case Constant:
      return {out_.constant(op.result()->type.elem, op.attributes[0])};
    case NumPrograms:
    case ProgramId:
      return {grid_.at(op.attributes[0] + (op.code == ProgramId ? 3 : 0))};
    case Reduce:
      return reduce(op);
    case Scan:
      return scan(op);
    case Map:
      return map(op);
    case Load:
      return {load(op)};
    case Store:
      store(op);
      return {};
    case Atomic:
      return atomic(op);
    case Fence:
      drain_pipes();
      return {};
    case Call:
    case Clock:
      return call(op);
    case Assert:
    case Print:
      report(op);
      return {};
    case If:
      return branch(op);
    case Loop:
      if (auto counted = counted_loop(op)) return *counted;
      return while_loop(op);
    default:
      return {op.kind() == OpClass::Elementwise ? elementwise(op) : tile_op(op)};
  }
}

Vals Printer::inlined(const Block& block, const Vals& arguments) {
  bind(block.arguments, arguments);
  for (const Op* op : block.ops) {
    if (op->code != Yield && op->code != While) print(*op);
  }
  return of(block.yielded());
}

Vals Printer::branch(const Op& op) {
  Vals results = out_.open_if(of(op.operands[0]), types_of(op.results));
  out_.yield(inlined(*op.blocks[0], {}));
  if (op.blocks[1]->ops.size() > 1 || !results.empty()) {
    out_.next_region("else");
    out_.yield(inlined(*op.blocks[1], {}));
  }
  out_.close();
  return results;
}

// scf.for only counts up, so a loop whose step may be negative counts its trips instead.
std::optional<Vals> Printer::counted_loop(const Op& op) {
  const Block& block = *op.blocks[0];
  const auto range = Counting::of(op);
  if (!range) return std::nullopt;
  const auto outside = [&](Value* value) {
    return value->is(Constant) ? out_.constant(Elem::I64, value->def->attributes[0]) : of(value);
  };
  const Val first = of(op.operands[0]);
  const Val end = outside(range->end);
  const Val step = outside(range->step);
  const Val zero = out_.constant(Elem::I64, 0);
  const Val one = out_.constant(Elem::I64, 1);
  const bool upward = range->upward;
  Val trips;
  if (!upward) {
    const Val down = out_.compare("slt", step, zero);
    const Val span = out_.select(down, out_.arith("subi", first, end), out_.arith("subi", end, first));
    const Val size = out_.arith("maxsi", out_.select(down, out_.arith("subi", zero, step), step), one);
    trips = out_.arith("divsi", out_.arith("addi", span, out_.arith("subi", size, one)), size);
  }
  const auto body = [&](const Vals& counters, Vals carried) {
    carried.insert(carried.begin(),
                   upward ? counters[0] : out_.arith("addi", first, out_.arith("muli", counters[0], step)));
    const Vals yielded = inlined(block, carried);
    return Vals(yielded.begin() + 1, yielded.end());
  };
  const Vals initial = of(Values(op.operands.begin() + 1, op.operands.end()));
  Vals results = upward ? out_.loop(first, end, step, initial, body) : out_.loop(zero, trips, one, initial, body);
  results.insert(results.begin(), end);  // nothing reads the counter after its loop
  return results;
}

// The vendor's planner loses track of tiles that an scf.while carries, so they stay in buffers of their own.
Vals Printer::while_loop(const Op& op) {
  const Block& block = *op.blocks[0];
  const auto test = exit_test(block);
  Vals buffers;
  for (const Value* variable : block.arguments) {
    const Type& type = variable->type;
    if (type.is_tile()) buffers.push_back(out_.allocate(std::max(type.elem, Elem::I8), type.shape));
  }
  // Between the values of all variables, and those of the scalar ones.
  const auto stowed = [&](const Vals& values) {
    Vals scalars;
    auto buffer = buffers.begin();
    for (const Val& value : values) {
      if (value.type.kind == Ty::Scalar) {
        scalars.push_back(value);
      } else {
        write(unpacked(value), *buffer++);
      }
    }
    return scalars;
  };
  const auto restored = [&](const Vals& scalars) {
    Vals values;
    auto buffer = buffers.begin();
    auto scalar = scalars.begin();
    for (const Value* variable : block.arguments) {
      values.push_back(variable->type.is_tile() ? packed(out_.duplicate(out_.to_tensor(*buffer++)), variable->type.elem)
                                                : *scalar++);
    }
    return values;
  };
  Vals before;
  Vals after;
  std::vector<Ty> types;
  std::string bindings;
  for (const Val& initial : stowed(of(op.operands))) {
    types.push_back(initial.type);
    before.push_back(out_.fresh(initial.type));
    after.push_back(out_.fresh(initial.type));
    bindings += MlirBuilder::format("{}{} = {}", bindings.empty() ? "" : ", ", before.back(), initial);
  }
  const Vals results = out_.open(types, MlirBuilder::format("scf.while ({0}) : ({1:t}) -> ({1:t})", bindings, before));
  bind(block.arguments, restored(before));
  std::for_each(block.ops.begin(), test, [&](const Op* inner) { print(*inner); });
  out_.yield(before, MlirBuilder::format("scf.condition({})", of((*test)->operands[0])));
  out_.next_region("do");
  out_.label(after);
  bind(block.arguments, restored(after));
  // The body may share pure ops with the test, whose region it cannot see.
  std::unordered_set<const Value*> unseen;
  for (auto at = block.ops.begin(); at != test; ++at) {
    const Op& inner = **at;
    const auto is_unseen = [&](const Value* value) { return unseen.contains(value); };
    if (inner.kind() <= OpClass::Tile && std::ranges::none_of(inner.operands, is_unseen)) {
      print(inner);
    } else {
      unseen.insert(inner.results.begin(), inner.results.end());
    }
  }
  std::for_each(test + 1, block.ops.end() - 1, [&](const Op* inner) { print(*inner); });
  out_.yield(stowed(of(block.yielded())));
  out_.close();
  return restored(results);
}

}  // namespace jumar::npu
