#include "compiler/host/compile.h"

#include "compiler/host/emitter.h"
#include "compiler/host/passes.h"
#include "compiler/passes.h"

namespace jumar::host {
namespace {

Compiled lower(std::string_view ttir, const HostTarget& target, ir::Function& function) {
  using namespace compiler;
  import_ttir(generic::read(ttir), function);
  ir::verify(function);
  simplify(function);
  const std::vector<std::string> warnings = index_by_position(function);
  expand_sub_cores(function);
  carry_scalar_offsets(function);
  simplify(function);
  analyse_addresses(function);
  simplify(function);

  fuse_dot_additions(function);
  prepare_dots(function, target);
  widen_narrow_floats(function);
  orient_accesses(function);
  simplify(function);
  isolate_carried_tiles(function);
  ir::verify(function);

  Compiled compiled{.info = {function.name, function.where}, .jir = ir::to_string(function)};
  LlvmBuilder builder(target);
  const Plan plan = make_plan(function);
  Emitter(function, plan, builder, compiled.info).run();
  compiled.llvm_ir = builder.finish(kEntrySymbol);
  compiled.imports = builder.imports();
  compiled.warnings = warnings;
  return compiled;
}

}  // namespace

Compiled compile(std::string_view ttir, const HostTarget& target) {
  ir::Function function;
  try {
    return lower(ttir, target, function);
  } catch (const CompileError& error) {
    const Location& where = error.where().file.empty() ? function.where : error.where();
    throw CompileError(describe(where, function.name, error.what()), where);
  } catch (const std::out_of_range&) {
    throw CompileError(describe(function.where, function.name, "an operation lacks an operand or has a bad attribute"));
  }
}

}  // namespace jumar::host
