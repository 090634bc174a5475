#include "hivm/interface.h"

#include <algorithm>
#include <utility>

#include "hivm/step.h"

namespace jumar::hivm {
namespace {

const std::vector<generic::Op>& members_of(const generic::Module& module) {
  if (module.ops.size() != 1 || module.ops[0].regions.size() != 1 || module.ops[0].regions[0].size() != 1) {
    throw CompileError("the HIVM is not one module");
  }
  return module.ops[0].regions[0][0].ops;
}

bool has_body(const generic::Op& op) {
  return op.name == "func.func" && op.regions.size() == 1 && op.regions[0].size() == 1;
}

// The result of the host function whose name ends so, or 0 if there is none.
int64_t inferred(const generic::Module& module, std::string_view ending) {
  for (const generic::Op& function : members_of(module)) {
    if (!has_body(function) || !function.string("sym_name").ends_with(ending)) continue;
    const std::vector<generic::Op>& ops = function.regions[0][0].ops;
    if (ops.size() != 2 || ops[0].name != "arith.constant") {
      throw CompileError(function.string("sym_name") + " does not give a constant");
    }
    return ops[0].integer("value");
  }
  return 0;
}

Elem parameter_type(std::string_view text) {
  if (text.starts_with("memref<")) return Elem::Ptr;
  const auto* found = std::ranges::find(kElems, text.substr(text.starts_with('u') ? 1 : 0), &ElemInfo::name);
  if (found == kElems.end()) throw CompileError("a kernel cannot have a parameter of type " + std::string(text));
  return static_cast<Elem>(found - kElems.begin());
}

}  // namespace

Entries entries_of(const generic::Module& module) {
  Entries entries;
  for (const generic::Op& op : members_of(module)) {
    if (!has_body(op) || !op.find("hacc.entry")) continue;
    const bool is_cube = Origin{module, op}.keyword("hivm.func_core_type") == "AIC";
    if (std::exchange(is_cube ? entries.cube : entries.vector, &op) != nullptr) {
      throw CompileError("the HIVM has two kernels");
    }
  }
  if (entries.cube == nullptr && entries.vector == nullptr) throw CompileError("the HIVM has no entry point");
  return entries;
}

Interface interface_of(const generic::Module& module) {
  const auto [cube, vector] = entries_of(module);
  const generic::Op& entry = cube != nullptr ? *cube : *vector;
  const bool is_mixed = cube != nullptr && vector != nullptr;
  Interface result{.name = entry.string("sym_name"),
                   .where = module.locate(entry),
                   .workspace_bytes = inferred(module, "_infer_workspace_shape_function"),
                   .locks = inferred(module, "_infer_sync_block_lock_num_function"),
                   .lock_value = inferred(module, "_infer_sync_block_lock_init_function")};
  if (entry.find("hivm.part_of_mix")) result.name.resize(std::min(result.name.rfind("_mix_ai"), result.name.size()));
  // The last digit of a mixed task's type is its number of vector cores.
  const auto vectors = is_mixed ? static_cast<int>(inferred(module, "_infer_task_type_function") % 10) : 1;
  if (vectors < 1 || vectors > 2) throw CompileError("a mixed kernel must have one or two vector cores to a block");
  result.task = {cube != nullptr ? 1 : 0, vector != nullptr ? vectors : 0};
  for (const std::string_view type : entry.regions[0][0].argument_types)
    result.parameters.push_back(parameter_type(type));
  constexpr std::array<Elem, kLeadingParameters> kLeading{Elem::I64, Elem::Ptr, Elem::Ptr};
  if (result.parameters.size() < kLeading.size() ||
      !std::equal(kLeading.begin(), kLeading.end(), result.parameters.begin()) ||
      (is_mixed && cube->regions[0][0].arguments.size() != vector->regions[0][0].arguments.size())) {
    throw CompileError("the kernel's parameters are not those of an Ascend 910B or A3");
  }
  result.parameters.erase(result.parameters.begin(), result.parameters.begin() + kLeadingParameters);
  return result;
}

}  // namespace jumar::hivm
