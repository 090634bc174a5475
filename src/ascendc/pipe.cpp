#include "ascendc/pipe.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <vector>

namespace jumar::ascendc {

using machine::fail;

const AscendC::ShapeInfo* lasting(const AscendC::ShapeInfo& shape) {
  static std::mutex mutex;
  static std::map<std::vector<uint32_t>, AscendC::ShapeInfo> shapes;
  std::vector<uint32_t> key{shape.shapeDim, shape.originalShapeDim, static_cast<uint32_t>(shape.dataFormat)};
  key.insert(key.end(), std::begin(shape.shape), std::end(shape.shape));
  key.insert(key.end(), std::begin(shape.originalShape), std::end(shape.originalShape));
  const std::lock_guard lock(mutex);
  return &shapes.try_emplace(std::move(key), shape).first->second;
}

Buffer* Buffers::only() const {
  if (count == 0) fail("this queue or TBuf has no memory: InitBuffer has not been called for it");
  return first;
}

bool Buffers::has_idle() const {
  return std::any_of(first, first + count, [](const Buffer& buffer) { return !buffer.in_use; });
}

Buffer* Buffers::allocate() {
  for (Buffer* const all = only(); has_idle();) {
    Buffer& buffer = all[next];
    next = next + 1 < count ? next + 1 : 0;
    if (buffer.in_use) continue;
    buffer.in_use = true;
    return &buffer;
  }
  fail("AllocTensor finds all %d buffers of this queue in use; is FreeTensor missing?", count);
}

void Buffers::release(Buffer* buffer) {
  if (buffer == nullptr) fail("FreeTensor was given a tensor that no queue allocated");
  buffer->in_use = false;
}

uint32_t Layout::reserve(Space space, uint64_t bytes) {
  const uint64_t alignment = space == Space::L0A || space == Space::L0B ? machine::kFractalBytes
                             : space >= Space::L0C                      ? 64
                                                                        : 32;
  uint32_t& top = tops_[static_cast<int>(space)];
  const uint64_t start = (pool_start + top + alignment - 1) / alignment * alignment;
  bytes = (bytes + 31) / 32 * 32;
  machine::claim(space, static_cast<int64_t>(start), static_cast<int64_t>(bytes));
  top = start + bytes - pool_start;
  if (top > pool_bytes) fail("on-chip overflow: this TBufPool has %u bytes, and its buffers need %u", pool_bytes, top);
  return start;
}

void Layout::add(Buffer* records, int capacity, Buffers& owner, AscendC::TPosition position, int count,
                 uint64_t bytes) {
  const Space space = space_of(position);
  if (space == Space::Gm) fail("a queue or TBuf cannot be in TPosition::GM");
  if (count < 1) fail("InitBuffer needs a buffer count of at least 1");
  if (used_ + count > capacity) fail("this makes %d buffers; the limit is %d", used_ + count, capacity);
  owner = {records + used_, count};
  bytes = (bytes + 31) / 32 * 32;
  const machine::Window memory = machine::window_of(space);
  auto* data =
      reinterpret_cast<char*>(memory.start + reserve(space, count * bytes));  // NOLINT(performance-no-int-to-ptr)
  for (int k = 0; k < count; ++k)
    new (&records[used_++]) Buffer{data + k * bytes, static_cast<uint32_t>(bytes), position, memory};
}

void Layout::reset() {
  std::ranges::fill(tops_, 0);
  used_ = 0;
}

Local stack_space(const char* user) {
  const AscendC::TPipe* pipe = GetTPipePtr();
  const uint32_t top = pipe != nullptr ? pipe->layout.top(Space::Ub) : 0;
  Local rest;
  rest.memory_ = machine::window_of(Space::Ub);
  rest.data_ = reinterpret_cast<char*>(rest.memory_.start + top);  // NOLINT(performance-no-int-to-ptr)
  rest.bytes_ = rest.memory_.bytes - top;
  if (rest.bytes_ == 0)
    fail("on-chip overflow: %s needs spare UB for its temporaries, and the buffers take all of it", user);
  return rest;
}

}  // namespace jumar::ascendc
