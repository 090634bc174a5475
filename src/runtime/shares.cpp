#include "runtime/shares.h"

#include <algorithm>

namespace jumar {

Shares::Shares(int64_t programs, int threads, bool in_order)
    : shares_(in_order ? 1 : std::min<int64_t>(threads, programs)), in_order_(in_order) {
  const int64_t count = std::ssize(shares_);
  const auto boundary = [&](int64_t k) { return programs / count * k + std::min(k, programs % count); };
  for (int64_t k = 0; k < count; ++k) {
    shares_[k].begin = boundary(k);
    shares_[k].end = boundary(k + 1);
  }
}

Shares::Batch Shares::take(int thread) {
  for (size_t distance = 0; distance < shares_.size(); ++distance) {
    Share& share = shares_[(thread + distance) % shares_.size()];
    if (share.begin >= share.end) continue;
    const std::lock_guard lock(share.mutex);
    const Batch left{share.begin, share.end};
    if (left.begin == left.end) continue;
    // Batches shrink, so that all threads end together.
    const int64_t size = in_order_ ? 1 : (left.end - left.begin + 3) / 4;
    if (distance == 0) return {left.begin, share.begin = left.begin + size};
    return {share.end = left.end - size, left.end};
  }
  return {};
}

bool Shares::exhausted() const {
  return std::ranges::all_of(shares_, [](const Share& share) { return share.begin >= share.end; });
}

}  // namespace jumar
