// Which parts of a heap are in use. Every rank makes the same calls, and so gets the same offsets.
#pragma once

#include <cstddef>
#include <map>

namespace jumar::shmem {

class Blocks {
 public:
  static constexpr size_t kAlignment = 512;

  explicit Blocks(size_t capacity) : capacity_(capacity) {}

  // The lowest offset at which such a block fits. Throws if there is none.
  [[nodiscard]] size_t find_room(size_t bytes, size_t alignment) const;

  void take(size_t offset, size_t bytes);
  void release(size_t offset) { ends_.erase(offset); }
  [[nodiscard]] bool starts_at(size_t offset) const { return ends_.contains(offset); }

 private:
  size_t capacity_;
  std::map<size_t, size_t> ends_;
};

}  // namespace jumar::shmem
