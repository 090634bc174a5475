// What a runtime function that a kernel calls may do to the calling program.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace jumar {

class Worker;

class Program {
 public:
  explicit Program(Worker& worker) : worker_(worker) {}

  // Lets other programs run until `ready()`. The program may come back on another thread, so hold no lock. After
  // wait_timeout() it throws; `describe()` then says what was wanted and seen. The call must be marked as waiting.
  void await(const std::function<bool()>& ready, const std::function<std::string()>& describe);

  // Waits for every program of the grid that has not ended. One of them runs `last`, which may itself await, before any
  // goes on.
  void barrier(const std::function<void(Program&)>& last = {});

 private:
  Worker& worker_;
};

// A function with C linkage that a kernel calls by name. Integers arrive sign-extended, floats as their bits. It may
// throw a std::exception, whose text becomes the cause in the launch's KernelError.
using RuntimeCall = int64_t(Program& program, const int64_t* arguments);

// Ties this process's launches to others'. Either member may be null.
struct Peers {
  // Goes before the program's number in every KernelError: "rank 3".
  std::string (*label)() = nullptr;
  // Called about every millisecond while a program waits. It throws if the wait cannot end.
  void (*check)() = nullptr;
};

void set_peers(const Peers& peers);

// JUMAR_WAIT_TIMEOUT, in seconds. Throws SetupError if that is not a positive number.
double wait_timeout();

}  // namespace jumar
