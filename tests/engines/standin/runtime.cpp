// A stand-in for CANN's libruntime.so. It checks the order of the calls, and hands each launch to chip.py.
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

struct Binary {
  uint32_t magic, version;
  const void* data;
  uint64_t length;
};

struct Function {
  const void* stub;
  const char *stub_name, *name;
  Binary binary;
  int32_t device;
};

using Chip = int32_t(const Binary* binary, const char* name, int32_t device, uint32_t blocks, const void* arguments,
                     uint32_t bytes, void* stream);

constexpr int32_t kInvalid = 107000;
constexpr int kMaxFunctions = 64;

thread_local int32_t device = -1;
Function functions[kMaxFunctions];
int count = 0;
Chip* chip = nullptr;

}  // namespace

extern "C" {

void standin_connect(Chip* run) { chip = run; }

int32_t rtGetSocVersion(char* name, uint32_t room) {
  const char* chosen = getenv("STANDIN_SOC");
  strncpy(name, chosen != nullptr ? chosen : "Ascend910B4", room);
  return 0;
}

int32_t rtSetDevice(int32_t index) {
  device = index;
  return 0;
}

int32_t rtDevBinaryRegister(const Binary* binary, void** handle) {
  if (device < 0 || binary->version != 0 || count == kMaxFunctions) return kInvalid;
  functions[count] = {nullptr, "", "", *binary, device};
  *handle = &functions[count++];
  return 0;
}

int32_t rtFunctionRegister(void* handle, const void* stub, const char* stub_name, const void* name, uint32_t mode) {
  for (int k = 0; k < count; ++k) {
    if (functions[k].stub == stub || strcmp(functions[k].stub_name, stub_name) == 0 || mode != 0) return kInvalid;
  }
  auto* function = static_cast<Function*>(handle);
  *function = {stub, stub_name, static_cast<const char*>(name), function->binary, function->device};
  return 0;
}

int32_t rtGetC2cCtrlAddr(uint64_t* address, uint32_t* bytes) {
  *address = 0xC2C0000 + device;
  *bytes = 4096;
  return 0;
}

int32_t rtKernelLaunch(const void* stub, uint32_t blocks, void* arguments, uint32_t bytes, void* l2, void* stream) {
  for (int k = 0; k < count; ++k) {
    const Function& function = functions[k];
    if (function.stub != stub || function.device != device || l2 != nullptr || chip == nullptr) continue;
    return chip(&function.binary, function.name, device, blocks, arguments, bytes, stream);
  }
  return kInvalid;
}
}
