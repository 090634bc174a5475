// torch's allocators over the arena.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

namespace jumar::npu {

void register_allocators();

// Allocates on the current device.
c10::Allocator* device_allocator();

c10::Allocator* pinned_allocator();
bool is_pinned(const void* data);

bool is_arena_block(const c10::DataPtr& data);
void resize_storage(const c10::Storage& storage, size_t size);

// While one lives, this thread's CPU tensors come from `device`'s memory, so that the results of a CPU kernel can
// become npu tensors without a copy.
class AllocateOnDevice {
 public:
  explicit AllocateOnDevice(c10::DeviceIndex device);
  ~AllocateOnDevice();
  AllocateOnDevice(const AllocateOnDevice&) = delete;
  AllocateOnDevice& operator=(const AllocateOnDevice&) = delete;

 private:
  c10::DeviceIndex previous_;
};

}  // namespace jumar::npu
