#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

namespace jumar {

// Hands out the programs of a launch. Each thread starts on an equal, contiguous share, as in torch's own loops, so it
// finds its part of a tensor in its own cache from one launch to the next. Then it takes from the far end of others'.
class Shares {
 public:
  struct Batch {
    int64_t begin = 0, end = 0;
  };

  // With `in_order`, all threads take single programs from one queue.
  Shares(int64_t programs, int threads, bool in_order);

  // An empty batch once none is left.
  Batch take(int thread);
  [[nodiscard]] bool exhausted() const;

 private:
  struct alignas(64) Share {
    std::mutex mutex;
    std::atomic<int64_t> begin, end;
  };

  std::vector<Share> shares_;
  bool in_order_;
};

}  // namespace jumar
