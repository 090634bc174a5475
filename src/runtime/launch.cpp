#include "runtime/launch.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/faults.h"
#include "runtime/routines.h"
#include "runtime/thread_pool.h"
#include "runtime/worker.h"

namespace jumar {
namespace {

// In nanoseconds.
constexpr int64_t kWorthSharing = 8'000;
constexpr int64_t kInterruptPeriod = 20'000'000;

}  // namespace

Job::Job(const Kernel& kernel, const Grid& grid, int64_t programs, const uint64_t* arguments,
         const LaunchOptions& options)
    : kernel_(kernel),
      grid_(grid),
      programs_(programs),
      arguments_(arguments),
      options_(options),
      next_interrupt_check_(jumar_clock() + kInterruptPeriod),
      threads_(options.threads > 0 ? options.threads : pool_size()),
      shares_(programs, threads_, kernel.info().waits) {}

void Job::fail(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (!stopped_.exchange(true)) error_ = std::move(error);
}

void Job::work(int thread, int64_t deadline) noexcept {
  try {
    Worker(*this, thread).run(deadline);
  } catch (const std::bad_alloc&) {
    const KernelInfo& info = kernel_.info();
    const std::string cause =
        fmt::format("no memory for its tiles, which take {} bytes on each thread", info.scratch_bytes);
    fail(std::make_exception_ptr(KernelError(describe(info.where, info.name, cause))));
  } catch (...) {
    fail(std::current_exception());
  }
}

void Job::check_interrupt(int64_t now) {
  if (std::this_thread::get_id() != launcher_ || now < next_interrupt_check_ || stopped_) return;
  next_interrupt_check_ = now + kInterruptPeriod;
  const FaultScope outside_the_kernel(nullptr);
  if (options_.interrupted && options_.interrupted()) fail(std::make_exception_ptr(Interrupted{}));
}

// Only the launching thread hears Ctrl-C, so it must not block in the pool's barrier while a program still runs.
void Job::await_others() {
  if (std::this_thread::get_id() != launcher_) return;
  const int64_t start = jumar_clock();
  while (finished_ < programs_ && !stopped_) {
    const int64_t now = jumar_clock();
    check_interrupt(now);
    if (now - start > kInterruptPeriod) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    } else if (now - start > kWorthSharing) {
      std::this_thread::yield();
    }
  }
}

// On the chip dozens of programs run at once, so one may wait for another that has not started here.
void Job::add_thread_if_stalled(int64_t now, int64_t patience) {
  if (shares_.exhausted()) return;
  const std::lock_guard lock(mutex_);
  if (stalled_at_ != finished_) {
    stalled_at_ = finished_;
    stalled_since_ = now;
  }
  if (now - stalled_since_ < patience || stopped_ || std::ssize(extra_threads_) >= kMaxWaitingPrograms) return;
  stalled_since_ = now;
  try {
    extra_threads_.emplace_back([this] { work(0); });
  } catch (const std::system_error&) {
    stalled_since_ += kInterruptPeriod;  // the system has no thread to give for now
  }
}

int64_t Job::arrive() {
  const std::lock_guard lock(mutex_);
  ++arrived_;
  return round_;
}

// A program that has ended holds nobody up.
bool Job::has_passed(int64_t round) {
  const std::lock_guard lock(mutex_);
  if (round_ == round && arrived_ + finished_ >= programs_) {
    ++round_;
    arrived_ = 0;
  }
  return round_ != round;
}

void Job::run(bool likely_short) {
  if (likely_short) work(0, jumar_clock() + 2 * kWorthSharing);
  if (finished_ < programs_ && !stopped_) {
    const auto share = [](void* job) {
      static_cast<Job*>(job)->work(pool_thread());
      static_cast<Job*>(job)->await_others();
    };
    run_on_pool(programs_ - finished_ > 1 ? threads_ : 1, share, this);
  }
  std::unique_lock lock(mutex_);
  stopped_ = true;
  lock.unlock();
  for (std::thread& thread : extra_threads_) thread.join();
  if (error_) std::rethrow_exception(error_);
}

void Kernel::launch(const Grid& grid, const uint64_t* arguments, const LaunchOptions& options) {
  int64_t programs = int64_t{grid[0]} * grid[1];
  if (std::ranges::min(grid) < 0 || __builtin_mul_overflow(programs, grid[2], &programs)) {
    const auto cause = fmt::format("the grid ({}, {}, {}) is negative or too large", grid[0], grid[1], grid[2]);
    throw KernelError(describe(info_.where, info_.name, cause));
  }
  if (programs == 0) return;
  install_fault_handler();
  const double expected = nanoseconds_per_program_ * static_cast<double>(programs);
  const bool likely_short = expected >= 0 && expected < kWorthSharing && !info_.waits;
  const int64_t start = jumar_clock();
  Job(*this, grid, programs, arguments, options).run(likely_short);
  nanoseconds_per_program_ = static_cast<double>(jumar_clock() - start) / static_cast<double>(programs);
}

}  // namespace jumar
