// Imports Triton's functions and control flow. Both kinds of loop become a Loop, and calls are inlined as they are met.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "compiler/flow_graph.h"
#include "compiler/passes.h"
#include "compiler/ttir_ops.h"

namespace jumar::compiler {
namespace {

using namespace ir;

constexpr size_t kMaxValues = 2'000'000;

using Functions = std::map<std::string, const generic::Op*>;

// Errors point at the user's line, not into Triton's standard library or ours.
bool is_library_file(const std::string& file) {
  return file.empty() || file.find("/triton/language/") != std::string::npos ||
         file.find("/jumar/triton/") != std::string::npos;
}

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->type);
  return types;
}

// One call of one function.
class Inliner {
 public:
  Inliner(const generic::Module& module, const Functions& functions, const generic::Op& callee, int depth)
      : module_(module), functions_(functions), blocks_(callee.regions.at(0)), graph_(blocks_), depth_(depth) {}

  Values run(Builder& builder, const Values& arguments) {
    Pending pending;
    run_block(builder, 0, arguments, pending);
    return take(pending, kReturn);
  }

 private:
  // What a path through the branches hands on: for each join it may go to, and for the return, the values passed.
  // The key (kNext, 0) holds the number of the join that it goes to.
  using Pending = std::map<std::pair<int64_t, size_t>, Value*>;
  using Path = std::function<void(Builder&, Pending&)>;
  static constexpr int64_t kReturn = -1;
  static constexpr int64_t kNext = -2;

  class Nesting {
   public:
    explicit Nesting(int& depth) : depth_(depth) {
      if (++depth > generic::kMaxNesting) {
        throw CompileError(fmt::format("calls and blocks are nested more than {} deep", generic::kMaxNesting));
      }
    }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  static Values take(Pending& pending, int64_t target) {
    Values values;
    while (auto node = pending.extract({target, values.size()})) values.push_back(node.mapped());
    return values;
  }

  static void hand_on(Builder& builder, int64_t target, const Values& values, Pending& pending) {
    pending[{kNext, 0}] = builder.index(target);
    for (size_t index = 0; index < values.size(); ++index) pending[{target, index}] = values[index];
  }

  void fork(Builder& builder, Value* condition, Pending& pending, const Path& taken, const Path& other) {
    const Nesting nesting(depth_);
    Op* branch = builder.add(Opcode::If, {condition});
    std::array<Builder, 2> arms{builder.open(branch), builder.open(branch)};
    std::array<Pending, 2> ends{pending, pending};
    taken(arms[0], ends[0]);
    other(arms[1], ends[1]);
    pending = ends[0];
    pending.insert(ends[1].begin(), ends[1].end());
    std::array<Values, 2> yielded;
    for (auto& [key, value] : pending) {
      if (ends[0][key] == ends[1][key]) continue;
      for (const size_t arm : {0, 1}) {
        yielded[arm].push_back(ends[arm][key] != nullptr ? ends[arm][key] : arms[arm].constant(value->type, 0));
      }
      value = builder.function().add_result(branch, value->type);
    }
    for (const size_t arm : {0, 1}) arms[arm].add(Opcode::Yield, yielded[arm]);
  }

  void jump(Builder& builder, size_t target, const Values& arguments, Pending& pending) {
    if (graph_.is_join(target)) {
      hand_on(builder, static_cast<int64_t>(target), arguments, pending);
    } else {
      run_block(builder, target, arguments, pending);
    }
  }

  void run_block(Builder& builder, size_t block, const Values& arguments, Pending& pending) {
    const Values passed = run_body(builder, blocks_[block], arguments);
    const generic::Op& last = blocks_[block].ops.back();
    const std::vector<size_t>& next = graph_.successors(block);
    if (next.empty()) {
      hand_on(builder, kReturn, passed, pending);
    } else if (next.size() == 1) {
      jump(builder, next[0], passed, pending);
    } else {
      const auto count = std::min<int64_t>(last.integers("operandSegmentSizes").at(1), std::ssize(passed) - 1);
      const auto middle = passed.begin() + 1 + count;
      fork(
          builder, passed.at(0), pending,
          [&](Builder& arm, Pending& end) { jump(arm, next[0], {passed.begin() + 1, middle}, end); },
          [&](Builder& arm, Pending& end) { jump(arm, next[1], {middle, passed.end()}, end); });
    }
    for (const size_t join : graph_.joins_below(block)) {
      const auto number = static_cast<int64_t>(join);
      const Values joined = take(pending, number);
      Value* reached = builder.compare(Predicate::Eq, pending.at({kNext, 0}), builder.index(number));
      fork(
          builder, reached, pending, [&](Builder& arm, Pending& end) { run_block(arm, join, joined, end); },
          [](Builder&, Pending&) {});
    }
  }

  Values operands_of(const generic::Op& op) const {
    Values values;
    for (const std::string& name : op.operands) {
      const auto found = names_.find(name);
      if (found == names_.end()) throw CompileError(fmt::format("the IR uses {}, which is not defined", name));
      values.push_back(found->second);
    }
    return values;
  }

  void bind(const std::vector<std::string>& names, const Values& values) {
    if (names.size() != values.size()) throw CompileError("the IR has a wrong number of values");
    for (size_t index = 0; index < names.size(); ++index) names_[names[index]] = values[index];
  }

  // Builds all but the block's last op, and returns that one's operands.
  Values run_body(Builder& builder, const generic::Block& block, const Values& arguments) {
    if (block.ops.empty()) throw CompileError("the IR has an empty block");
    bind(block.arguments, arguments);
    const Location* const caller = builder.where();
    for (size_t index = 0; index + 1 < block.ops.size(); ++index) {
      const generic::Op& op = block.ops[index];
      Location where = module_.locate(op);
      builder.set_location(is_library_file(where.file) ? caller : builder.function().keep(std::move(where)));
      try {
        if (builder.function().value_count() > kMaxValues) {
          throw CompileError(fmt::format("the kernel has more than {} values once its calls are inlined", kMaxValues));
        }
        bind(op.results, build(builder, op, operands_of(op)));
      } catch (const CompileError& error) {
        throw CompileError(error.what(), error.where().file.empty() ? *builder.where() : error.where());
      }
    }
    builder.set_location(caller);
    return operands_of(block.ops.back());
  }

  Values run_region(Builder& builder, const generic::Region& region, const Values& arguments) {
    const Nesting nesting(depth_);
    if (region.size() > 1) throw CompileError("a return inside a loop is not supported");
    return region.empty() ? Values{} : run_body(builder, region[0], arguments);
  }

  Values build(Builder& builder, const generic::Op& op, const Values& operands) {
    if (op.name == "tt.call") return build_call(builder, op, operands);
    if (op.name == "scf.if") return build_with_blocks(builder, Opcode::If, op, operands)->results;
    if (op.name == "scf.for") return build_for(builder, op, operands);
    if (op.name == "scf.while") return build_while(builder, op, operands);
    if (op.name == "tt.reduce") return build_combining(builder, Opcode::Reduce, op, operands);
    if (op.name == "tt.scan") return build_scan(builder, op, operands);
    if (op.name == "tt.map_elementwise") return build_with_blocks(builder, Opcode::Map, op, operands)->results;
    return build_ttir_op(builder, op, operands);
  }

  Values build_call(Builder& builder, const generic::Op& op, const Values& operands) {
    const auto callee = functions_.find(op.string("callee"));
    if (callee == functions_.end()) return build_extension(builder, op, operands);
    const Nesting nesting(depth_);
    return Inliner(module_, functions_, *callee->second, depth_).run(builder, operands);
  }

  Op* build_with_blocks(Builder& builder, Opcode code, const generic::Op& op, const Values& operands) {
    Op* built = builder.add(code, operands);
    for (const std::string_view type : op.result_types) builder.function().add_result(built, parse_type(type));
    for (const generic::Region& region : op.regions) {
      Builder inner = builder.open(built);
      Block* block = built->blocks.back();
      if (!region.empty()) {
        for (const auto type : region[0].argument_types) builder.function().add_argument(block, parse_type(type));
      }
      inner.add(Opcode::Yield, run_region(inner, region, block->arguments));
    }
    return built;
  }

  Values build_combining(Builder& builder, Opcode code, const generic::Op& op, const Values& operands) {
    Op* built = build_with_blocks(builder, code, op, operands);
    // The library's own combiners for reductions, such as argmax's, all commute.
    const auto calls_library = [&](const generic::Op& inner) {
      const auto callee = inner.name == "tt.call" ? functions_.find(inner.string("callee")) : functions_.end();
      const std::string file = callee != functions_.end() ? module_.locate(*callee->second).file : "";
      return !file.empty() && is_library_file(file);
    };
    built->attributes = {op.integer("axis"), calls_library(op.regions.at(0).at(0).ops.front()) ? 1 : 0};
    return built->results;
  }

  Values build_scan(Builder& builder, const generic::Op& op, const Values& operands) {
    const auto oriented = [&](Values tiles) {
      if (op.integer("reverse") == 0) return tiles;
      for (Value*& tile : tiles) tile = builder.make(Opcode::Flip, tile->type, {tile}, {op.integer("axis")});
      return tiles;
    };
    return oriented(build_combining(builder, Opcode::Scan, op, oriented(operands)));
  }

  static Builder open_loop(Builder& builder, Op*& loop, const Values& initial, bool counted) {
    loop = builder.add(Opcode::Loop, initial, types_of(initial), {counted ? 1 : 0});
    Builder body = builder.open(loop);
    for (const Value* value : initial) builder.function().add_argument(loop->blocks[0], value->type);
    return body;
  }

  // The counter is carried first. It is kept in 64 bits so that its last step cannot wrap around.
  Values build_for(Builder& builder, const generic::Op& op, const Values& operands) {
    const Elem counter_type = operands.at(2)->type.elem;
    Value* end = builder.convert(operands[1], Elem::I64);
    Value* step = builder.convert(operands[2], Elem::I64);
    Values initial{builder.convert(operands[0], Elem::I64)};
    initial.insert(initial.end(), operands.begin() + 3, operands.end());
    Op* loop = nullptr;
    Builder body = open_loop(builder, loop, initial, true);
    Values arguments = loop->blocks[0]->arguments;
    Value* counter = arguments[0];
    // As in Python, a step that turns out negative counts down.
    Value* down = body.compare(Predicate::Lt, step, body.index(0));
    Value* more =
        body.select(down, body.compare(Predicate::Gt, counter, end), body.compare(Predicate::Lt, counter, end));
    body.add(Opcode::While, {more});
    arguments[0] = body.convert(counter, counter_type);
    Values next = run_region(body, op.regions.at(0), arguments);
    next.insert(next.begin(), body.binary(Opcode::Add, counter, step));
    body.add(Opcode::Yield, next);
    return {loop->results.begin() + 1, loop->results.end()};
  }

  Values build_while(Builder& builder, const generic::Op& op, const Values& operands) {
    Op* loop = nullptr;
    Builder body = open_loop(builder, loop, operands, false);
    const Values& arguments = loop->blocks[0]->arguments;
    const Values tested = run_region(body, op.regions.at(0), arguments);
    body.add(Opcode::While, {tested.at(0)});
    if (!std::equal(tested.begin() + 1, tested.end(), arguments.begin(), arguments.end())) {
      throw CompileError("a while loop whose condition assigns to a variable is not supported");
    }
    body.add(Opcode::Yield, run_region(body, op.regions.at(1), arguments));
    return loop->results;
  }

  const generic::Module& module_;
  const Functions& functions_;
  const generic::Region& blocks_;
  FlowGraph graph_;
  int depth_;
  std::unordered_map<std::string, Value*> names_;
};

void collect_functions(const std::vector<generic::Op>& ops, Functions& functions, const generic::Op*& entry) {
  for (const generic::Op& op : ops) {
    if (op.regions.empty() || op.regions[0].empty()) continue;
    if (op.name == "builtin.module") collect_functions(op.regions[0][0].ops, functions, entry);
    if (op.name != "tt.func") continue;
    functions[op.string("sym_name")] = &op;
    if (entry == nullptr && op.find("sym_visibility") != "\"private\"") entry = &op;
  }
}

}  // namespace

void import_ttir(const generic::Module& module, Function& function) {
  Functions functions;
  const generic::Op* entry = nullptr;
  collect_functions(module.ops, functions, entry);
  if (entry == nullptr) throw CompileError("the IR has no public function");
  function.name = entry->string("sym_name");
  function.where = module.locate(*entry);
  for (const auto type : entry->regions[0][0].argument_types) function.add_argument(&function.body, parse_type(type));
  Builder builder(function, function.body, &function.where);
  Inliner(module, functions, *entry, 0).run(builder, function.body.arguments);
  builder.add(Opcode::Yield, {});
}

}  // namespace jumar::compiler
