// Starting a kernel on the virtual NPU.
#pragma once

#include "machine.h"

namespace jumar::machine {

// The cores of one block.
struct Task {
  int cubes = 0, vectors = 1;
};

struct Launch {
  const char* kernel = "";
  void (*entry)(const void* arguments) = nullptr;
  const void* arguments = nullptr;
  int64_t blocks = 1;
  Task task;
  uint64_t tiling_key = 0;
  uint8_t* workspace = nullptr;
  // Global memory beyond the arena's.
  const Window* memory = nullptr;
  size_t memory_count = 0;
  int threads = 0;  // 0 follows JUMAR_THREADS, then torch
  // Asked now and then, on the launching thread.
  bool (*interrupted)() = nullptr;
  // For host code, which is run here only so that a crash becomes an error: the function that `entry` calls.
  const void* host_code = nullptr;
  // The cube cores' entry, if they have their own.
  void (*cube_entry)(const void* arguments) = nullptr;
};

// Runs every block. Throws KernelError, or Interrupted.
void run(const Launch& launch);

}  // namespace jumar::machine
