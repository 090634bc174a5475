#include "device.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <utility>
#include <vector>

#include "memory.h"
#include "runtime/arena.h"

namespace jumar::npu {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;

DeviceIndex device_total = 0;
thread_local DeviceIndex selected_device = 0;
thread_local std::array<c10::StreamId, arena::kMaxDevices> selected_streams = {};

// The state is a seed and an offset, as on the chip: Triton kernels read both, and advance the offset themselves.
class NpuGenerator final : public c10::GeneratorImpl {
 public:
  explicit NpuGenerator(Device device, uint64_t seed = c10::default_rng_seed_val, uint64_t offset = 0)
      : GeneratorImpl(device, c10::DispatchKeySet(kNpuKey)), seed_(seed), offset_(offset) {}

  at::Generator take_host_generator() {
    // The CPU generator uses 32 bits of its seed. Odd factors keep those different for each offset.
    constexpr uint64_t kOffsetFactor = 0x9E3779B9;
    constexpr uint64_t kHighFactor = 0x85EBCA6B;
    constexpr uint64_t kStep = 4;  // Philox offsets are multiples of 4.
    const uint64_t seed = seed_;
    return at::detail::createCPUGenerator(seed + (seed >> 32) * kHighFactor + offset_.fetch_add(kStep) * kOffsetFactor);
  }

  void set_current_seed(uint64_t seed) override {
    seed_ = seed;
    offset_ = 0;
  }
  [[nodiscard]] uint64_t current_seed() const override { return seed_; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return seed_;
  }
  [[nodiscard]] uint64_t get_offset() const override { return offset_; }
  void set_offset(uint64_t offset) override { offset_ = offset; }

  [[nodiscard]] c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const State words = {seed_, offset_};
    const at::TensorBase state = at::detail::empty_cpu({kStateBytes}, at::kByte);
    std::memcpy(state.mutable_data_ptr(), words.data(), kStateBytes);
    return state.getIntrusivePtr();
  }
  void set_state(const c10::TensorImpl& state) override {
    at::detail::check_rng_state(state);
    TORCH_CHECK(state.numel() == kStateBytes, "The state of an npu generator has 16 bytes, not ", state.numel());
    State words = {};
    std::memcpy(words.data(), state.data(), kStateBytes);
    seed_ = words[0];
    offset_ = words[1];
  }

 private:
  using State = std::array<uint64_t, 2>;
  static constexpr int64_t kStateBytes = sizeof(State);

  [[nodiscard]] NpuGenerator* clone_impl() const override { return new NpuGenerator(device(), seed_, offset_); }

  std::atomic<uint64_t> seed_;
  std::atomic<uint64_t> offset_;
};

at::Generator new_generator(DeviceIndex index) { return at::make_generator<NpuGenerator>(resolve_device(index)); }

struct Hooks final : at::PrivateUse1HooksInterface {
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(DeviceIndex /*index*/) const override { return true; }
  [[nodiscard]] DeviceIndex deviceCount() const override { return device_total; }
  [[nodiscard]] DeviceIndex getCurrentDevice() const override { return selected_device; }
  void setCurrentDevice(DeviceIndex index) const override { selected_device = resolve_device(index).index(); }
  [[nodiscard]] DeviceIndex exchangeDevice(DeviceIndex index) const override {
    return std::exchange(selected_device, resolve_device(index).index());
  }
  [[nodiscard]] DeviceIndex maybeExchangeDevice(DeviceIndex index) const override { return exchangeDevice(index); }
  [[nodiscard]] const at::Generator& getDefaultGenerator(DeviceIndex index) const override {
    return default_generator(index);
  }
  [[nodiscard]] at::Generator getNewGenerator(DeviceIndex index) const override { return new_generator(index); }
  Device getDeviceFromPtr(void* data) const override {
    const auto block = arena::find(data);
    return resolve_device(static_cast<DeviceIndex>(block ? block->device : -1));
  }
  [[nodiscard]] c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t size) const override {
    resize_storage(storage, size);
  }
};

// All work is done when its call returns, so a stream is only a label and an event only a time.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  using Time = std::chrono::steady_clock::time_point;

  [[nodiscard]] c10::DeviceType type() const override { return kNpu; }
  [[nodiscard]] DeviceIndex deviceCount() const noexcept override { return device_total; }
  [[nodiscard]] Device getDevice() const override { return {kNpu, selected_device}; }
  void setDevice(Device device) const override { selected_device = resolve_device(device.index()).index(); }
  void uncheckedSetDevice(Device device) const noexcept override {
    if (device.has_index() && device.index() < device_total) selected_device = device.index();
  }
  [[nodiscard]] Device exchangeDevice(Device device) const override {
    return {kNpu, std::exchange(selected_device, resolve_device(device.index()).index())};
  }
  void synchronizeDevice(DeviceIndex index) const override { resolve_device(index); }

  [[nodiscard]] Stream getStream(Device device) const override {
    device = resolve_device(device.index());
    return Stream(Stream::UNSAFE, device, selected_streams.at(device.index()));
  }
  [[nodiscard]] Stream getDefaultStream(Device device) const override {
    return Stream(Stream::DEFAULT, resolve_device(device.index()));
  }
  [[nodiscard]] Stream getNewStream(Device device, int /*priority*/) const override {
    static std::atomic<c10::StreamId> last{0};
    return Stream(Stream::UNSAFE, resolve_device(device.index()), ++last);
  }
  [[nodiscard]] Stream getStreamFromGlobalPool(Device device, bool /*high_priority*/) const override {
    return getNewStream(device, 0);
  }
  [[nodiscard]] Stream exchangeStream(Stream stream) const override {
    const Stream previous = getStream(stream.device());
    selected_streams.at(previous.device_index()) = stream.id();
    return previous;
  }
  [[nodiscard]] bool queryStream(const Stream& /*stream*/) const override { return true; }
  void synchronizeStream(const Stream& /*stream*/) const override {}

  void record(void** event, const Stream& /*stream*/, DeviceIndex /*index*/, c10::EventFlag /*flag*/) const override {
    if (*event == nullptr) *event = new Time;
    *static_cast<Time*>(*event) = std::chrono::steady_clock::now();
  }
  void destroyEvent(void* event, DeviceIndex /*index*/) const noexcept override { delete static_cast<Time*>(event); }
  void block(void* /*event*/, const Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override {}
  double elapsedTime(void* start, void* end, DeviceIndex /*index*/) const override {
    return std::chrono::duration<double, std::milli>(*static_cast<Time*>(end) - *static_cast<Time*>(start)).count();
  }
};

}  // namespace

void register_device(int device_count) {
  device_total = static_cast<DeviceIndex>(device_count);
  static const c10::impl::DeviceGuardImplRegistrar kRegistration(kNpu, new Guard);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
}

DeviceIndex current_device() { return selected_device; }

Device resolve_device(DeviceIndex index) {
  TORCH_CHECK(index < device_total, "npu:", int{index}, " does not exist: there are ", int{device_total},
              " devices. Ask for more with --devices or JUMAR_DEVICES.");
  return {kNpu, index < 0 ? selected_device : index};
}

const at::Generator& default_generator(DeviceIndex index) {
  static const auto* const kGenerators = [] {
    auto* generators = new std::vector<at::Generator>;
    for (DeviceIndex i = 0; i < device_total; ++i) {
      generators->push_back(new_generator(i));
      generators->back().seed();
    }
    return generators;
  }();
  return kGenerators->at(resolve_device(index).index());
}

at::Generator take_host_generator(const at::Generator& generator) {
  TORCH_CHECK(generator.device().type() == kNpu, "Expected a 'npu' device type for generator but found '",
              generator.device().type(), "'");
  return static_cast<NpuGenerator*>(generator.unsafeGetGeneratorImpl())->take_host_generator();
}

}  // namespace jumar::npu
