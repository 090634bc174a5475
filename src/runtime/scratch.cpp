#include "runtime/scratch.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>
#include <utility>

namespace jumar {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLargestKept = size_t{32} << 20;

struct Kept {
  char* data = nullptr;
  size_t size = 0;

  void drop() {
    if (data != nullptr) munmap(std::exchange(data, nullptr), std::exchange(size, 0));
  }
  ~Kept() { drop(); }
};

thread_local Kept kept;

// On a huge page, a tile is contiguous in the second-level cache too, so it does not evict itself.
char* map_aligned(size_t size) {
  void* mapped = mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  const size_t lead = (kHugePage - reinterpret_cast<uintptr_t>(mapped) % kHugePage) % kHugePage;
  char* start = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(start + size, kHugePage - lead);
  madvise(start, size, MADV_HUGEPAGE);
  return start;
}

}  // namespace

Scratch::Scratch(size_t bytes) {
  if (kept.size < bytes) {
    kept.drop();
    size_ = (bytes + kHugePage - 1) / kHugePage * kHugePage;
    data_ = map_aligned(size_);
  } else {
    data_ = std::exchange(kept.data, nullptr);
    size_ = std::exchange(kept.size, 0);
  }
}

Scratch::~Scratch() {
  kept.drop();
  kept.data = data_;
  kept.size = size_;
  if (size_ > kLargestKept) kept.drop();
}

}  // namespace jumar
