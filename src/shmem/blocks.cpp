#include "shmem/blocks.h"

#include <algorithm>

#include "shmem/error.h"

namespace jumar::shmem {

size_t Blocks::find_room(size_t bytes, size_t alignment) const {
  alignment = std::max(alignment, kAlignment);
  size_t start = 0;
  size_t used = 0;
  size_t largest = 0;
  const auto fits_before = [&](size_t limit) {
    const size_t gap = limit > start ? limit - start : 0;
    largest = std::max(largest, gap);
    return gap >= std::max<size_t>(bytes, 1);
  };
  for (const auto& [offset, end] : ends_) {
    if (fits_before(offset)) return start;
    start = (end + alignment - 1) / alignment * alignment;
    used += end - offset;
  }
  if (fits_before(capacity_)) return start;
  throw Error(
      "the symmetric heap is full: {} bytes were asked for, {} of {} are in use, and the largest gap has {}. Free a "
      "tensor or raise local_mem_size",
      bytes, used, capacity_, largest);
}

// An empty block takes a byte, so that it has an address of its own.
void Blocks::take(size_t offset, size_t bytes) { ends_[offset] = offset + std::max<size_t>(bytes, 1); }

}  // namespace jumar::shmem
