#pragma once

#include <cstddef>

namespace jumar {

// Memory for one thread's tiles, which the thread keeps for its next launch unless it is large.
class Scratch {
 public:
  // Throws std::bad_alloc.
  explicit Scratch(size_t bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] char* data() const { return data_; }

 private:
  char* data_;
  size_t size_;
};

}  // namespace jumar
