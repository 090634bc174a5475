// The entry point of the library that makes `npu` a PyTorch device. Python loads it with ctypes.

#include <c10/util/Exception.h>

#include <exception>
#include <string>

#include "autocast.h"
#include "boxed.h"
#include "device.h"
#include "fallback.h"
#include "kernels.h"
#include "memory.h"

namespace jumar::npu {
namespace {

void get_default_generator(const c10::OperatorHandle& /*op*/, torch::jit::Stack* stack) {
  stack->back() = default_generator(static_cast<c10::DeviceIndex>(stack->back().toInt()));
}

void register_everything(int device_count) {
  register_allocators();
  register_device(device_count);
  torch::Library& aten = implementations("aten", kNpuKey);
  register_kernels(aten);
  register_fallback(aten);
  register_autocast();
  auto* own = new torch::Library(torch::Library::FRAGMENT, "jumar", std::nullopt, __FILE__, __LINE__);
  own->def("default_generator(int index) -> Generator",
           torch::CppFunction::makeFromBoxedFunction<get_default_generator>());
}

}  // namespace
}  // namespace jumar::npu

// Call once. Returns null, or the reason for failure.
extern "C" __attribute__((visibility("default"))) const char* jumar_register_npu(int device_count) {
  try {
    jumar::npu::register_everything(device_count);
    return nullptr;
  } catch (const std::exception& error) {
    static const std::string kReason = error.what();
    return kReason.c_str();
  }
}
