// The identity of the `npu` device: its indices, streams, events and generators.
#pragma once

#include <ATen/core/Generator.h>
#include <c10/core/Device.h>

namespace jumar::npu {

inline constexpr auto kNpu = c10::DeviceType::PrivateUse1;
inline constexpr auto kNpuKey = c10::DispatchKey::PrivateUse1;
inline constexpr const char* kDenseOnly =
    "Jumar's npu device holds dense tensors only: no sparse, quantized or nested ones";

void register_device(int device_count);

c10::DeviceIndex current_device();

// The device of that index, or the current one for -1. Raises if there is no such device.
c10::Device resolve_device(c10::DeviceIndex index);

const at::Generator& default_generator(c10::DeviceIndex index);

// A CPU generator for one operator call, since CPU kernels accept no other kind. Advances the npu generator.
at::Generator take_host_generator(const at::Generator& generator);

}  // namespace jumar::npu
