// On the chip, copies overlap with arithmetic. Here, vector instructions prefetch what the next copies will likely
// touch.
#pragma once

#include <algorithm>
#include <cstdint>

namespace jumar::machine {

class Lookahead {
 public:
  // Expects the next read, or write, of global memory to go on where this one ends.
  void follow(const void* address, int64_t bytes, bool is_write) {
    const uintptr_t end = reinterpret_cast<uintptr_t>(address) + bytes;
    (is_write ? writes_ : reads_) = {end, end + bytes};
  }

  // Fetches a part, in proportion to an instruction on `bytes`.
  void advance(int64_t bytes) {
    const auto part = static_cast<uintptr_t>(std::min(bytes / 4, kMostBytes));
    reads_.fetch(part);
    writes_.fetch(part);
  }

 private:
  static constexpr int64_t kMostBytes = 2048;  // about what a host core can have in flight
  struct Stream {
    uintptr_t next = 0, end = 0;

    void fetch(uintptr_t bytes) {
      for (const uintptr_t stop = std::min(next + bytes, end); next < stop; next += 64)
        __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    }
  };
  Stream reads_, writes_;
};

}  // namespace jumar::machine
