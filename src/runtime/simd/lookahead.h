// Fetches the operands of the next product into the second-level cache, a few lines at a time, while this one runs.
#pragma once

#include <cstdint>

#include "support/kernel_abi.h"

namespace jumar::simd {

template <int Lanes>  // see vector.h
class Lookahead {
 public:
  // The tiles are spread over `turns` calls of fetch().
  Lookahead(const Forecast* tiles, int64_t count, int64_t turns) : next_(tiles), end_(tiles + count) {
    for (const Forecast* tile = next_; tile != end_; ++tile) per_turn_ += tile->rows * (tile->row_bytes / kLine + 1);
    per_turn_ = (per_turn_ + turns - 1) / turns;
    if (per_turn_ > kMostPerTurn) per_turn_ = kMostPerTurn;
  }

  void fetch() {
    for (int64_t left = per_turn_; left > 0; --left) {
      if (at_ >= row_end_ && !start_row()) return;
      __builtin_prefetch(reinterpret_cast<const void*>(at_), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      at_ += kLine;
    }
  }

 private:
  static constexpr int64_t kLine = 64;
  static constexpr int64_t kMostPerTurn = 32;  // more would only wait for each other

  bool start_row() {
    for (; next_ != end_ && row_ >= next_->rows; ++next_) row_ = 0;
    if (next_ == end_) return false;
    const uint64_t start = next_->start + row_++ * static_cast<uint64_t>(next_->pitch);
    at_ = start / kLine * kLine;
    row_end_ = start + next_->row_bytes;
    return true;
  }

  const Forecast *next_, *end_;
  int64_t per_turn_ = 0, row_ = 0;
  uint64_t at_ = 0, row_end_ = 0;
};

}  // namespace jumar::simd
