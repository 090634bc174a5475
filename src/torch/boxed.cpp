#include "boxed.h"

namespace jumar::npu {

void map_tensors(c10::IValue& value, c10::function_ref<at::Tensor(at::Tensor)> change) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = change(std::move(value).toTensor());
    return;
  }
  if (!value.isList()) return;
  const auto holds_tensors = [](const c10::IValue& item) { return item.isTensor() || item.isList(); };
  if (std::ranges::none_of(value.toListRef(), holds_tensors)) return;
  // The list may be the caller's, so it is not changed in place.
  c10::impl::GenericList changed(value.toList().elementType());
  changed.reserve(value.toListRef().size());
  for (c10::IValue item : value.toListRef()) {
    map_tensors(item, change);
    changed.push_back(std::move(item));
  }
  value = changed;
}

std::vector<c10::OperatorHandle> aten_operators_with(c10::DispatchKey key) {
  std::vector<c10::OperatorHandle> found;
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    if (!name.name.starts_with("aten::")) continue;
    if (const auto op = dispatcher.findSchema(name); op && op->hasKernelForDispatchKey(key)) found.push_back(*op);
  }
  return found;
}

torch::Library& implementations(const char* name_space, c10::DispatchKey key) {
  return *new torch::Library(torch::Library::IMPL, name_space, key, __FILE__, __LINE__);
}

void implement(torch::Library& library, const c10::OperatorHandle& op, torch::CppFunction kernel) {
  library.impl(c10::toString(op.operator_name()).c_str(), std::move(kernel));
}

}  // namespace jumar::npu
