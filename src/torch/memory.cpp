#include "memory.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "device.h"
#include "runtime/arena.h"

namespace jumar::npu {
namespace {

thread_local c10::DeviceIndex diverted_to = -1;
c10::Allocator* plain_cpu_allocator = nullptr;

void release_block(void* data) { arena::release(data); }

// The arena keeps freed memory for reuse. The system may take back this much of it rather than kill the process.
constexpr size_t kHugeBlock = size_t{256} << 20;

void release_huge_block(void* data) {
  if (const auto block = arena::find(data)) madvise(data, block->size, MADV_FREE);
  arena::release(data);
}

c10::DataPtr allocate_block(size_t size, c10::DeviceIndex owner, c10::Device label) {
  if (size == 0) return {nullptr, nullptr, release_block, label};
  void* data = arena::allocate(size, owner);
  TORCH_CHECK_WITH(OutOfMemoryError, data != nullptr, "NPU out of memory. Tried to allocate ", size,
                   " bytes on npu:", int{owner}, ", which is backed by this machine's memory.");
  return {data, data, size >= kHugeBlock ? release_huge_block : release_block, label};
}

template <class Base>
struct HostBytes : Base {
  void copy_data(void* to, const void* from, size_t size) const final { std::memcpy(to, from, size); }
};

struct NpuAllocator final : HostBytes<c10::DeviceAllocator> {
  c10::DataPtr allocate(size_t size) override {
    const c10::DeviceIndex index = current_device();
    return allocate_block(size, index, {kNpu, index});
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return release_block; }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override { arena::trim(); }
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex index) override { arena::reset_totals(resolve_device(index).index()); }
  void resetPeakStats(c10::DeviceIndex index) override { arena::reset_peaks(resolve_device(index).index()); }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    const arena::Usage usage = arena::usage(resolve_device(index).index());
    const auto all_pools = [](auto& pools, const arena::Counter& counter) {
      pools[0].current = counter.current;
      pools[0].peak = counter.peak;
      pools[0].allocated = counter.added;
      pools[0].freed = counter.removed;
    };
    c10::CachingDeviceAllocator::DeviceStats stats;
    all_pools(stats.allocation, usage.blocks);
    all_pools(stats.active, usage.blocks);
    all_pools(stats.allocated_bytes, usage.bytes);
    all_pools(stats.active_bytes, usage.bytes);
    all_pools(stats.requested_bytes, usage.bytes);
    // Programs take reserved minus allocated for memory that only this device can use, and the arena has none such.
    all_pools(stats.reserved_bytes, usage.bytes);
    return stats;
  }

  // The machine's memory, which is what an allocation can really get.
  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex index) override {
    const auto total = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    resolve_device(index);
    return {total - std::min(total, arena::mapped_bytes()), total};
  }
};

struct DivertingCpuAllocator final : HostBytes<c10::Allocator> {
  c10::DataPtr allocate(size_t size) override {
    return diverted_to < 0 ? plain_cpu_allocator->allocate(size) : allocate_block(size, diverted_to, c10::kCPU);
  }
  // oneDNN keeps bare pointers, so one deleter must serve both kinds of block.
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override {
    return [](void* data) {
      if (!arena::release(data)) plain_cpu_allocator->raw_deallocate(data);
    };
  }
};

// Ordinary memory that remembers having been asked for as pinned.
class PinnedAllocator final : public HostBytes<c10::Allocator> {
 public:
  static PinnedAllocator& instance() {
    static auto* const kInstance = new PinnedAllocator;
    return *kInstance;
  }

  c10::DataPtr allocate(size_t size) override {
    size = std::max<size_t>(size, 1);
    auto* data = static_cast<char*>(c10::alloc_cpu(size));
    const std::scoped_lock lock(mutex_);
    starts_by_end_[data + size] = data;
    return {data, data, release, c10::kCPU};
  }

  bool holds(const char* address) {
    const std::scoped_lock lock(mutex_);
    const auto found = starts_by_end_.upper_bound(address);
    return found != starts_by_end_.end() && found->second <= address;
  }

 private:
  static void release(void* data) {
    PinnedAllocator& self = instance();
    const std::scoped_lock lock(self.mutex_);
    self.starts_by_end_.erase(self.starts_by_end_.upper_bound(static_cast<char*>(data)));
    c10::free_cpu(data);
  }

  std::mutex mutex_;
  std::map<const char*, const char*> starts_by_end_;
};

}  // namespace

void register_allocators() {
  c10::SetAllocator(kNpu, device_allocator());
  plain_cpu_allocator = c10::GetCPUAllocator();
  c10::SetCPUAllocator(new DivertingCpuAllocator, /*priority=*/UINT8_MAX);
}

c10::Allocator* device_allocator() {
  static auto* const kAllocator = new NpuAllocator;
  return kAllocator;
}

c10::Allocator* pinned_allocator() { return &PinnedAllocator::instance(); }

bool is_pinned(const void* data) { return PinnedAllocator::instance().holds(static_cast<const char*>(data)); }

bool is_arena_block(const c10::DataPtr& data) {
  return data.get_deleter() == release_block || data.get_deleter() == release_huge_block;
}

void resize_storage(const c10::Storage& storage, size_t size) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  c10::DataPtr data = allocate_block(size, storage.device().index(), storage.device());
  if (const size_t kept = std::min(size, storage.nbytes()); kept != 0) std::memcpy(data.get(), storage.data(), kept);
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(size);
}

AllocateOnDevice::AllocateOnDevice(c10::DeviceIndex device) : previous_(std::exchange(diverted_to, device)) {}

AllocateOnDevice::~AllocateOnDevice() { diverted_to = previous_; }

}  // namespace jumar::npu
