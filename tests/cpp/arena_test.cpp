#include "runtime/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

namespace jumar::arena {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

std::byte* allocate_bytes(std::size_t size, int device = 0) { return static_cast<std::byte*>(allocate(size, device)); }

// Fills each block and the padding behind it with a mark, and expects the block to hold it when it is freed.
void churn(unsigned seed, int device) {
  struct Marked {
    std::byte* data;
    std::size_t size;
    std::byte mark;
  };
  std::mt19937 random(seed);
  std::vector<Marked> live;
  const auto free_one = [&] {
    std::swap(live[random() % live.size()], live.back());
    const Marked block = live.back();
    live.pop_back();
    EXPECT_EQ(std::count(block.data, block.data + block.size + kPadding, block.mark), block.size + kPadding);
    EXPECT_TRUE(release(block.data));
  };
  for (int step = 0; step < 2000; ++step) {
    if (!live.empty() && random() % 5 < 2) {
      free_one();
      continue;
    }
    const std::size_t size = 1 + random() % (std::size_t{1} << (random() % 19));
    const Marked block{allocate_bytes(size, device), size, static_cast<std::byte>(step)};
    ASSERT_NE(block.data, nullptr);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block.data) % kAlignment, 0);
    std::fill_n(block.data, size + kPadding, block.mark);
    live.push_back(block);
  }
  while (!live.empty()) free_one();
}

TEST(Arena, BlocksAndTheirPaddingNeverOverlap) {
  trim();
  const std::size_t before = mapped_bytes();
  std::thread other(churn, 1, 1);
  churn(2, 2);
  other.join();
  EXPECT_EQ(usage(1).bytes.current, 0);
  EXPECT_EQ(usage(2).blocks.current, 0);
  trim();
  EXPECT_EQ(mapped_bytes(), before);
}

TEST(Arena, FreedBlocksAreReusedAndMerged) {
  trim();
  for (const std::size_t size : {std::size_t{100}, kMiB, 100 * kMiB}) {
    void* first = allocate(size, 0);
    release(first);
    void* second = allocate(size, 0);
    EXPECT_EQ(first, second);
    release(second);
  }
  const std::size_t mapped = mapped_bytes();
  const std::vector<void*> parts = {allocate(30 * kMiB, 0), allocate(30 * kMiB, 0), allocate(30 * kMiB, 0)};
  for (const int index : {0, 2, 1}) release(parts[index]);
  release(allocate(100 * kMiB, 0));
  EXPECT_EQ(mapped_bytes(), mapped);
}

TEST(Arena, GrowingRequestsDoNotPileUpSegments) {
  trim();
  const std::size_t before = mapped_bytes();
  for (std::size_t size = 70; size <= 200; size += 10) release(allocate(size * kMiB, 0));
  EXPECT_LE(mapped_bytes() - before, 202 * kMiB);
}

TEST(Arena, FindsTheBlockAroundAnAddress) {
  std::byte* data = allocate_bytes(1000, 3);
  for (const std::size_t offset : {0, 999, 1000 + 511}) {
    const Allocation found = find(data + offset).value_or(Allocation{});
    EXPECT_EQ(found.data, data);
    EXPECT_EQ(found.size, 1000);
    EXPECT_EQ(found.device, 3);
  }
  EXPECT_FALSE(find(static_cast<const void*>(&data)));
  release(data);
  EXPECT_FALSE(find(data));
}

TEST(Arena, ReleasesOnlyTheStartOfALiveBlock) {
  std::byte* data = allocate_bytes(1000);
  EXPECT_FALSE(release(data + 1));
  EXPECT_FALSE(release(nullptr));
  EXPECT_TRUE(release(data));
  EXPECT_FALSE(release(data));
}

TEST(Arena, CountsEachDevice) {
  void* kept = allocate(100, 5);
  release(allocate(1000, 5));
  EXPECT_EQ(usage(5).bytes.current, 100);
  EXPECT_EQ(usage(5).bytes.peak, 1100);
  EXPECT_EQ(usage(5).blocks.added, 2);
  EXPECT_EQ(usage(6).bytes.peak, 0);
  reset_peaks(5);
  reset_totals(5);
  EXPECT_EQ(usage(5).bytes.peak, 100);
  EXPECT_EQ(usage(5).blocks.added, 0);
  release(kept);
}

TEST(Arena, RefusesWhatCannotFit) { EXPECT_EQ(allocate(SIZE_MAX - 100, 0), nullptr); }

TEST(ArenaDeathTest, ALongOverrunFaults) {
  trim();
  std::byte* data = allocate_bytes(100 * kMiB);
  volatile std::byte* bytes = data;
  bytes[-1024] = std::byte{1};
  bytes[101 * kMiB] = std::byte{1};
  EXPECT_DEATH(bytes[110 * kMiB] = std::byte{1}, "");
  EXPECT_DEATH(*(bytes - 8 * kMiB) = std::byte{1}, "");
  release(data);
}

}  // namespace
}  // namespace jumar::arena
