// The kernels here are C++ functions that keep to the interface of compiled ones.
#include "runtime/launch.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "runtime/routines.h"

namespace jumar {
namespace {

using Counter = std::atomic<int>;

KernelInfo about(bool waits = false) {
  return {"k", {"k.py", 1}, {Elem::Ptr}, {{{"k.py", 5}, "too big"}, {{"k.py", 6}, "load", 0}}, 64, waits};
}

void launch(KernelEntry entry, const Grid& grid, void* data, bool waits = false, const LaunchOptions& options = {3}) {
  const auto slot = std::bit_cast<uint64_t>(data);
  Kernel(about(waits), entry).launch(grid, &slot, options);
}

std::string failure(KernelEntry entry, const Grid& grid, void* data = nullptr, bool waits = false) {
  try {
    launch(entry, grid, data, waits);
  } catch (const KernelError& error) {
    return error.what();
  }
  return "";
}

TEST(Launch, RunsEachProgramOnce) {
  std::vector<Counter> counts(size_t{7} * 5 * 300);
  const KernelEntry count = [](Frame* frame, const uint64_t* arguments, char*) {
    ++std::bit_cast<Counter*>(arguments[0])[(frame->program[2] * 5 + frame->program[1]) * 7 + frame->program[0]];
  };
  launch(count, {7, 5, 300}, counts.data());
  launch(count, {7, 0, 300}, counts.data());
  EXPECT_TRUE(std::ranges::all_of(counts, [](const Counter& value) { return value == 1; }));
  EXPECT_NE(failure(count, {1, -1, 1}).find("negative"), std::string::npos);
}

TEST(Launch, ReportsAFailedAssertion) {
  const KernelEntry check = [](Frame* frame, const uint64_t*, char*) {
    if (frame->program[0] == 41) jumar_fail_assertion(frame, 0);
  };
  EXPECT_EQ(failure(check, {100, 1, 1}), "k.py:5: in kernel k: program (41, 0, 0): assertion failed: too big");
}

TEST(Launch, SurvivesAnAccessToUnmappedMemory) {
  void* page = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const KernelEntry touch = [](Frame* frame, const uint64_t* arguments, char*) {
    frame->nest = 0;
    frame->rows[1] = arguments[0];
    std::bit_cast<Counter*>(arguments[0])->store(1);
  };
  for (int attempt = 0; attempt < 2; ++attempt) {
    const std::string message = failure(touch, {8, 1, 1}, page);
    EXPECT_TRUE(message.starts_with("k.py:6: in kernel k")) << message;
    EXPECT_NE(message.find("jumar check"), std::string::npos);
  }
  munmap(page, 4096);
}

TEST(Launch, StopsAnEndlessProgramOnAnyThread) {
  const KernelEntry spin = [](Frame* frame, const uint64_t*, char*) {
    while (frame->program[0] == 5) jumar_poll(frame);
  };
  EXPECT_THROW(launch(spin, {6, 1, 1}, nullptr, false, {3, [] { return true; }}), Interrupted);
}

TEST(Launch, AProgramMayWaitForOneThatHasNotStarted) {
  Counter turn = 7;
  const KernelEntry last_first = [](Frame* frame, const uint64_t* arguments, char*) {
    Counter& next = *std::bit_cast<Counter*>(arguments[0]);
    for (Spin loop; (loop.state = next) != frame->program[0];) jumar_spin(frame, 0, &loop);
    --next;
  };
  launch(last_first, {8, 1, 1}, &turn, true, {1});
  EXPECT_EQ(turn, -1);
}

TEST(Launch, NoProgramPassesABarrierEarly) {
  std::array<Counter, 2> arrived_and_early{};
  const KernelEntry rounds = [](Frame* frame, const uint64_t* arguments, char*) {
    auto* counters = std::bit_cast<Counter*>(arguments[0]);
    for (int round = 1; round <= 3; ++round) {
      ++counters[0];
      jumar_call(frame, 0, jumar_grid_barrier, nullptr);
      if (counters[0] < round * frame->grid[0]) ++counters[1];
    }
  };
  launch(rounds, {100, 1, 1}, arrived_and_early.data(), true);
  EXPECT_EQ(arrived_and_early[0], 300);
  EXPECT_EQ(arrived_and_early[1], 0);
  EXPECT_NE(failure(rounds, {5000, 1, 1}, arrived_and_early.data(), true).find("the limit is 1024"), std::string::npos);
}

TEST(Launch, AWaitThatCannotEndSaysWhatItSaw) {
  const KernelEntry stuck = [](Frame* frame, const uint64_t*, char*) {
    for (Spin loop{.seen = 7, .wanted = 9, .known = 2}; frame->program[0] == 2;) jumar_spin(frame, 1, &loop);
  };
  setenv("JUMAR_WAIT_TIMEOUT", "0.02", 1);
  const std::string message = failure(stuck, {4, 1, 1}, nullptr, true);
  unsetenv("JUMAR_WAIT_TIMEOUT");
  EXPECT_TRUE(message.starts_with("k.py:6: in kernel k: program (2, 0, 0): gave up after 0.02 s")) << message;
  EXPECT_NE(message.find("seen 7 all that time, and compares it with 9"), std::string::npos);
}

}  // namespace
}  // namespace jumar
