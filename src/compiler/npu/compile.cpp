#include "compiler/npu/compile.h"

#include "compiler/npu/passes.h"
#include "compiler/npu/printer.h"
#include "compiler/passes.h"

namespace jumar::npu {
namespace {

Printed lower(std::string_view ttir, const Options& options, ir::Function& function) {
  using namespace compiler;
  import_ttir(generic::read(ttir), function);
  ir::verify(function);
  Printed printed{function.name, function.where};
  for (const ir::Value* parameter : function.body.arguments) {
    printed.parameters.emplace_back(info(parameter->type.elem).name);
  }
  simplify(function);
  check_types(function, options.chip);
  printed.warnings = index_by_position(function);
  expand_sub_cores(function);
  if (options.folded) fold_grid(function);
  lower_shmem(function, options.chip);
  plain_accesses(function);
  carry_scalar_offsets(function);
  simplify(function);
  fuse_dot_additions(function);
  simplify(function);
  if (!options.chip.is_950) guard_accumulators(function);
  simplify(function);
  analyse_addresses(function);
  simplify(function);

  orient_accesses(function);
  fix_unit_axes(function);
  lower_pointers(function);
  route_products(function, options.chip);
  lower_reductions(function);
  legalise_arithmetic(function);
  simplify(function);
  if (options.imitating && !imitate_triton_ascend(function, options.chip)) return printed;
  separate_carried_tiles(function);

  Printer printer(function, options.chip);
  printed.jir = ir::to_string(function);
  printed.linalg = printer.run();
  printed.mixed = printer.mixed();
  return printed;
}

}  // namespace

Printed compile(std::string_view ttir, const Options& options) {
  ir::Function function;
  try {
    return lower(ttir, options, function);
  } catch (const CompileError& error) {
    const Location& where = error.where().file.empty() ? function.where : error.where();
    throw CompileError(describe(where, function.name, error.what()), where);
  } catch (const std::out_of_range&) {
    throw CompileError(describe(function.where, function.name, "an operation lacks an operand or has a bad attribute"));
  }
}

}  // namespace jumar::npu
