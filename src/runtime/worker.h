// How a launch runs: each thread has a Worker, which takes programs from the shared Job until none is left.
#pragma once

#include <csetjmp>
#include <exception>
#include <mutex>
#include <thread>

#include "runtime/launch.h"
#include "runtime/shares.h"

namespace jumar {

// Programs that wait for each other each need a thread.
inline constexpr int64_t kMaxWaitingPrograms = 1024;

class Job {
 public:
  Job(const Kernel& kernel, const Grid& grid, int64_t programs, const uint64_t* arguments,
      const LaunchOptions& options);

  // A job that is likely short stays on this thread for as long as that proves true.
  void run(bool likely_short);

 private:
  friend class Worker;

  void work(int thread, int64_t deadline = 0) noexcept;
  void await_others();
  void fail(std::exception_ptr error);
  void check_interrupt(int64_t now);
  void add_thread_if_stalled(int64_t now, int64_t patience);
  // Returns the round of the barrier that the caller has joined.
  int64_t arrive();
  bool has_passed(int64_t round);

  const Kernel& kernel_;
  Grid grid_;
  int64_t programs_;
  const uint64_t* arguments_;
  const LaunchOptions& options_;
  std::thread::id launcher_ = std::this_thread::get_id();
  int64_t next_interrupt_check_;
  int threads_;
  Shares shares_;

  alignas(64) std::atomic<bool> stopped_ = false;
  alignas(64) std::atomic<int64_t> finished_ = 0;

  std::mutex mutex_;  // guards the rest
  std::exception_ptr error_;
  std::vector<std::thread> extra_threads_;
  int64_t stalled_at_ = -1;
  int64_t stalled_since_ = 0;
  int64_t round_ = 0;
  int64_t arrived_ = 0;
};

class Worker : private Frame {
 public:
  Worker(Job& job, int thread) : job_(job), thread_(thread) {}

  static Worker& of(Frame* frame) { return *static_cast<Worker*>(frame); }
  [[nodiscard]] const KernelInfo& kernel() const { return job_.kernel_.info(); }

  // Until no program is left or, if there is a deadline, until it has passed. Throws if a program fails.
  void run(int64_t deadline);

  // Called by the running program. They leave it if the launch is to stop.
  void poll();
  void wait();
  void barrier(int32_t barrier_site);
  [[noreturn]] void fail_assertion(int32_t failed_site);
  // Called by the signal handler. `address` is null for one that the CPU did not report.
  [[noreturn]] void fault(const void* address);

 private:
  enum Exit : uint8_t { kRunning, kStopped, kAssertion, kCrowded, kFault };

  void run_programs(char* scratch, int64_t deadline);
  [[nodiscard]] const Site* faulting_site() const;
  [[noreturn]] void report(const Site* at, const std::string& cause) const;

  Job& job_;
  int thread_;
  sigjmp_buf exit_{};
  uint64_t fault_address_ = 0;
  int64_t waits_ = 0;
};

}  // namespace jumar
