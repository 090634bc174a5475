#include "cann/runtime.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstring>

#include "support/error.h"

namespace jumar::cann {
namespace {

constexpr uint32_t kVectorMagic = 0x41415246, kOtherMagic = 0x43554245;

template <class Error>
void require(int32_t status, const char* function, std::string_view subject) {
  if (status == 0) return;
  throw Error(
      fmt::format("CANN's {} failed for {} with status {}; its log is under ~/ascend/log", function, subject, status));
}

}  // namespace

std::vector<std::byte> pack_arguments(uint64_t flags, uint64_t locks, uint64_t workspace, std::span<const Elem> types,
                                      std::span<const uint64_t> slots) {
  std::vector<std::byte> block;
  const auto append = [&](Elem type, uint64_t slot) {
    const auto bytes = static_cast<size_t>(byte_size(type));
    const size_t unit = bytes == 8 ? 8 : 4, at = (block.size() + unit - 1) / unit * unit;
    block.resize(at + unit);
    std::memcpy(&block[at], &slot, bytes);
  };
  for (const uint64_t address : {flags, locks, workspace}) append(Elem::Ptr, address);
  for (size_t k = 0; k < types.size(); ++k) append(types[k], slots[k]);
  block.resize((block.size() + 7) / 8 * 8);
  return block;
}

Runtime::Runtime(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw SetupError(
        fmt::format("--engine cann needs an NPU and CANN's runtime, which does not load: {}. Source CANN's "
                    "set_env.sh, or use --engine machine",
                    dlerror()));
  }
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    if (function == nullptr)
      throw SetupError(fmt::format("{} is not a CANN runtime that Jumar knows: it lacks {}", path, name));
  };
  find(get_soc_version_, "rtGetSocVersion");
  find(set_device_, "rtSetDevice");
  find(register_binary_, "rtDevBinaryRegister");
  find(register_function_, "rtFunctionRegister");
  find(get_flags_address_, "rtGetC2cCtrlAddr");
  find(launch_kernel_, "rtKernelLaunch");
}

std::string Runtime::soc() const {
  std::array<char, 65> name{};
  require<SetupError>(get_soc_version_(name.data(), name.size() - 1), "rtGetSocVersion", "this host");
  return name.data();
}

const void* Runtime::register_kernel(int device, const std::string& name, std::string binary, bool is_vector) {
  const std::lock_guard lock(mutex_);
  const Registered& kernel = registered_.emplace_back(
      Registered{name, fmt::format("{}_jumar{}", name, registered_.size()), std::move(binary)});
  const Binary described{is_vector ? kVectorMagic : kOtherMagic, 0, kernel.binary.data(), kernel.binary.size()};
  void* handle = nullptr;
  require<SetupError>(set_device_(device), "rtSetDevice", fmt::format("device {}", device));
  require<SetupError>(register_binary_(&described, &handle), "rtDevBinaryRegister", name);
  require<SetupError>(register_function_(handle, &kernel, kernel.unique_name.c_str(), kernel.name.c_str(), 0),
                      "rtFunctionRegister", name);
  return &kernel;
}

void Runtime::launch(const Launch& launch) const {
  const std::string& name = static_cast<const Registered*>(launch.kernel)->name;
  // The device is a setting of the thread, and autograd launches from threads of its own.
  require<KernelError>(set_device_(launch.device), "rtSetDevice", name);
  uint64_t flags = 0;
  uint32_t flags_bytes = 0;
  require<KernelError>(get_flags_address_(&flags, &flags_bytes), "rtGetC2cCtrlAddr", name);
  std::vector<std::byte> block = pack_arguments(flags, launch.locks, launch.workspace, launch.types, launch.slots);
  void* stream = reinterpret_cast<void*>(launch.stream);  // NOLINT(performance-no-int-to-ptr)
  require<KernelError>(launch_kernel_(launch.kernel, launch.blocks, block.data(), block.size(), nullptr, stream),
                       "rtKernelLaunch", name);
}

}  // namespace jumar::cann
