// Launches on a real NPU through CANN's runtime library, which is loaded at run time. This has been tested against a
// stand-in for that library only.
#pragma once

#include <cstddef>
#include <deque>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "support/elem.h"

namespace jumar::cann {

// The address for cross-core flags, the locks, the workspace, then the kernel's own arguments and the grid's sizes.
// Pointers and 64-bit values are aligned to 8 bytes, and the rest to 4. A float's slot is in its own format.
std::vector<std::byte> pack_arguments(uint64_t flags, uint64_t locks, uint64_t workspace, std::span<const Elem> types,
                                      std::span<const uint64_t> slots);

// It must outlive the process's last launch: CANN keeps pointers into it. All members may be called from any thread.
class Runtime {
 public:
  // Throws SetupError if the library cannot be loaded, or lacks a function.
  explicit Runtime(const std::string& path);

  // These throw SetupError with CANN's status.
  [[nodiscard]] std::string soc() const;
  // Returns the handle for `launch`, which holds on this device only.
  const void* register_kernel(int device, const std::string& name, std::string binary, bool is_vector);

  struct Launch {
    const void* kernel;
    int device;
    uint32_t blocks;
    uint64_t locks, workspace, stream;
    std::span<const Elem> types;
    std::span<const uint64_t> slots;
  };

  // Queues the kernel on the stream, and does not wait for it. Throws KernelError.
  void launch(const Launch& launch) const;

 private:
  struct Binary {
    uint32_t magic, version;
    const void* data;
    uint64_t length;
  };
  // Its address is the kernel's handle.
  struct Registered {
    std::string name, unique_name, binary;
  };

  int32_t (*get_soc_version_)(char* name, uint32_t room);
  int32_t (*set_device_)(int32_t device);
  int32_t (*register_binary_)(const Binary* binary, void** handle);
  int32_t (*register_function_)(void* binary, const void* stub, const char* stub_name, const void* name, uint32_t mode);
  int32_t (*get_flags_address_)(uint64_t* address, uint32_t* bytes);
  int32_t (*launch_kernel_)(const void* stub, uint32_t blocks, void* arguments, uint32_t bytes, void* l2, void* stream);

  std::mutex mutex_;
  std::deque<Registered> registered_;
};

}  // namespace jumar::cann
