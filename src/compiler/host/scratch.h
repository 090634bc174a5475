#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace jumar::host {

// Lays tiles out in a thread's scratch, first fit, so that tiles which are not live together share cache lines.
class ScratchLayout {
 public:
  int64_t allocate(int64_t bytes) {
    // The extra line keeps tiles of a power-of-two size out of each other's cache sets.
    bytes = (bytes + kLine - 1) / kLine * kLine + kLine;
    int64_t offset = 0;
    for (const auto& [start, size] : live_) {
      if (start - offset >= bytes) break;
      offset = start + size;
    }
    live_[offset] = bytes;
    peak_ = std::max(peak_, offset + bytes);
    return offset;
  }

  void release(int64_t offset) { live_.erase(offset); }
  [[nodiscard]] int64_t peak() const { return peak_; }

 private:
  static constexpr int64_t kLine = 64;
  std::map<int64_t, int64_t> live_;
  int64_t peak_ = 0;
};

}  // namespace jumar::host
