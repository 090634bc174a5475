#pragma once

#include "runtime/job.h"

namespace jumar {

// The most programs of one grid that can be waiting at once.
inline constexpr int64_t kMaxWaitingPrograms = 1024;

// Runs a job whose programs wait for each other, so that they get on with any number of threads.
void run_on_fibers(Job& job);

}  // namespace jumar
