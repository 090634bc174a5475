// Turns a kernel's access to unmapped memory into an exception. Faults elsewhere go to whoever handled them before.
#pragma once

namespace jumar {

class Worker;

// Call before each launch: others, such as Python's faulthandler, replace the handler at will.
void install_fault_handler();

// While one lives, this thread's faults go to `worker`, or with null to nobody of ours.
class FaultScope {
 public:
  explicit FaultScope(Worker* worker);
  FaultScope(const FaultScope&) = delete;
  FaultScope& operator=(const FaultScope&) = delete;
  ~FaultScope();

 private:
  Worker* outer_;
};

}  // namespace jumar
