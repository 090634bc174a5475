// On the chip, copies overlap with arithmetic. Here, vector instructions prefetch what the next copies will likely
// touch.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace jumar::machine {

class Lookahead {
 public:
  // Notes a copy to or from global memory. If it continues an earlier one, the next is expected to do so too, after as
  // much arithmetic.
  void follow(const void* address, int64_t bytes) {
    const auto begin = reinterpret_cast<intptr_t>(address), end = begin + bytes;
    for (Stream& stream : streams_) {
      if (stream.expected != begin) continue;
      stream = {end, end, end + bytes, work_,
                std::min(kUnit * bytes / std::max<int64_t>(work_ - stream.since, 1), kUnit)};
      return;
    }
    streams_[started_++ % streams_.size()] = {.expected = end, .since = work_};
  }

  // Notes arithmetic on `bytes`, and fetches each stream's share.
  void advance(int64_t bytes) {
    work_ += bytes;
    for (Stream& stream : streams_) {
      intptr_t at = stream.fetched;
      for (const intptr_t stop = std::min(stream.end, stream.expected + (work_ - stream.since) * stream.pace / kUnit);
           at < stop; at += 64)
        __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      stream.fetched = at;
    }
  }

 private:
  static constexpr int64_t kUnit = 256;
  struct Stream {
    intptr_t expected = 0, fetched = 0, end = 0;
    int64_t since = 0;  // the work at its last copy
    int64_t pace = 0;   // bytes to fetch per kUnit of work
  };
  std::array<Stream, 4> streams_;
  int64_t work_ = 0;
  size_t started_ = 0;
};

}  // namespace jumar::machine
