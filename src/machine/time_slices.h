// A kernel's plain C++ may loop for ever, poll memory, or crash. Signals take the thread back in each case.
#pragma once

namespace jumar::machine {

// Turns a core's crash into its launch's error. Call before each launch.
void catch_crashes();

// While one exists, a core on this thread gives up its turn every few milliseconds of CPU time.
class TimeSlices {
 public:
  TimeSlices();
  TimeSlices(const TimeSlices&) = delete;
  TimeSlices& operator=(const TimeSlices&) = delete;
  ~TimeSlices();
};

}  // namespace jumar::machine
