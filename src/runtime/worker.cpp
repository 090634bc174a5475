#include "runtime/worker.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "runtime/faults.h"
#include "runtime/routines.h"
#include "runtime/scratch.h"

namespace jumar {
namespace {

constexpr int32_t kIterationsPerPoll = 128;
constexpr int64_t kWaitsPerYield = 32;
// How long programs wait without progress before another thread starts, in nanoseconds.
constexpr int64_t kLoopPatience = 1'000'000;
constexpr int64_t kBarrierPatience = 50'000;

}  // namespace

void Worker::run(int64_t deadline) {
  const size_t tiles = std::max<size_t>(kernel().scratch_bytes, kMaxForecasts * sizeof(Forecast)) + 2 * kScratchMargin;
  const Scratch scratch(tiles + kernel().sites.size() * sizeof(uint64_t));
  rows = reinterpret_cast<uint64_t*>(scratch.data() + tiles);
  std::fill_n(rows, kernel().sites.size(), 0);
  std::fill_n(reinterpret_cast<Forecast*>(scratch.data() + kScratchMargin), kMaxForecasts, Forecast{});
  grid = job_.grid_;
  budget = kIterationsPerPoll;
  const FaultScope scope(this);
  switch (sigsetjmp(exit_, 0)) {
    case kRunning:
      run_programs(scratch.data() + kScratchMargin, deadline);
      break;
    case kAssertion:
      report(&kernel().sites[site], "assertion failed: " + kernel().sites[site].text);
    case kCrowded:
      report(&kernel().sites[site],
             fmt::format("a barrier across {} programs; the limit is {}", job_.programs_, kMaxWaitingPrograms));
    case kFault: {
      const Site* at = faulting_site();
      report(at, fmt::format("{} touched unmapped memory{}. An index is out of bounds, or a mask is missing; `jumar "
                             "check` finds the first bad access",
                             at != nullptr ? "this " + at->text : "an access",
                             fault_address_ != 0 ? fmt::format(" at {:#x}", fault_address_) : ""));
    }
    default:
      break;
  }
}

// Nothing here may need destroying: a failing program jumps over this frame.
void Worker::run_programs(char* scratch, int64_t deadline) {
  const KernelEntry entry = job_.kernel_.entry();
  while (!job_.stopped_) {
    const Shares::Batch batch = job_.shares_.take(thread_);
    if (batch.begin == batch.end) return;
    const int64_t plane = batch.begin / grid[0];
    program = {static_cast<int32_t>(batch.begin % grid[0]), static_cast<int32_t>(plane % grid[1]),
               static_cast<int32_t>(plane / grid[1])};
    for (int64_t left = batch.end - batch.begin; left > 0; --left) {
      entry(this, job_.arguments_, scratch);
      if (--budget < 0) poll();
      for (size_t axis = 0; axis < 3 && ++program[axis] == grid[axis]; ++axis) program[axis] = 0;
    }
    job_.finished_ += batch.end - batch.begin;
    if (deadline != 0 && jumar_clock() > deadline) return;
  }
}

void Worker::poll() {
  budget = kIterationsPerPoll;
  job_.check_interrupt(jumar_clock());
  if (job_.stopped_) siglongjmp(exit_, kStopped);
}

void Worker::wait() {
  if (++waits_ % kWaitsPerYield != 0) return;
  job_.add_thread_if_stalled(jumar_clock(), kLoopPatience);
  std::this_thread::yield();
  poll();
}

void Worker::barrier(int32_t barrier_site) {
  if (job_.programs_ > kMaxWaitingPrograms) {
    site = barrier_site;
    siglongjmp(exit_, kCrowded);
  }
  for (const int64_t round = job_.arrive(); !job_.has_passed(round); poll()) {
    job_.add_thread_if_stalled(jumar_clock(), kBarrierPatience);
    std::this_thread::yield();
  }
}

void Worker::fail_assertion(int32_t failed_site) {
  site = failed_site;
  siglongjmp(exit_, kAssertion);
}

void Worker::fault(const void* address) {
  fault_address_ = reinterpret_cast<uint64_t>(address);
  siglongjmp(exit_, kFault);
}

const Site* Worker::faulting_site() const {
  const std::vector<Site>& sites = kernel().sites;
  if (site >= 0) return &sites[site];
  const Site* nearest = nullptr;
  uint64_t least = UINT64_MAX;
  for (size_t k = 0; k < sites.size(); ++k) {
    if (sites[k].nest != nest) continue;
    // x86 reports no address for one outside the 48 bits that it can map.
    const bool unmappable = fault_address_ == 0 && rows[k] >> 47 != 0;
    const uint64_t distance = unmappable ? 0 : std::min(rows[k] - fault_address_, fault_address_ - rows[k]);
    if (distance < least) nearest = &sites[k];
    least = std::min(least, distance);
  }
  return nearest;
}

void Worker::report(const Site* at, const std::string& cause) const {
  throw KernelError(describe(at != nullptr ? at->where : kernel().where, kernel().name,
                             fmt::format("program ({}, {}, {}): {}", program[0], program[1], program[2], cause)));
}

}  // namespace jumar

void jumar_poll(jumar::Frame* frame) { jumar::Worker::of(frame).poll(); }
void jumar_wait(jumar::Frame* frame) { jumar::Worker::of(frame).wait(); }
void jumar_barrier(jumar::Frame* frame, int32_t site) { jumar::Worker::of(frame).barrier(site); }
void jumar_fail_assertion(jumar::Frame* frame, int32_t site) { jumar::Worker::of(frame).fail_assertion(site); }

int64_t jumar_clock() {
  using namespace std::chrono;
  return duration_cast<nanoseconds>(steady_clock::now().time_since_epoch()).count();
}
