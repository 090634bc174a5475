// Helpers for kernels that take their arguments as a stack of IValues.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace jumar::npu {

inline constexpr c10::DispatchKeySet kCpuKeys(c10::DispatchKey::CPU);

inline std::span<c10::IValue> top_of(torch::jit::Stack& stack, size_t count) { return std::span(stack).last(count); }

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

// The operator's name without namespace and overload.
inline std::string_view base_name(const c10::OperatorHandle& op) {
  const std::string_view name = op.operator_name().name;
  return name.substr(name.find("::") + 2);
}

inline bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

// Replaces each defined tensor in `value`, which may be a list, with change(tensor).
void map_tensors(c10::IValue& value, c10::function_ref<at::Tensor(at::Tensor)> change);

// Every aten operator that has a kernel of its own for `key`.
std::vector<c10::OperatorHandle> aten_operators_with(c10::DispatchKey key);

// A library that stays registered until the process ends.
torch::Library& implementations(const char* name_space, c10::DispatchKey key);

void implement(torch::Library& library, const c10::OperatorHandle& op, torch::CppFunction kernel);

}  // namespace jumar::npu
