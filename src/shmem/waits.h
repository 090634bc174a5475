// Waiting for a word to change, alike for a kernel's program and for the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace jumar::shmem {

// Returns once `ready()`, or throws with `describe()`, which says what is waited for. Program::await is one.
using Await = std::function<void(const std::function<bool()>& ready, const std::function<std::string()>& describe)>;

// For a thread outside any kernel. `check` runs about every millisecond, and may throw.
Await await_on_host(int rank, std::function<void()> check);

struct Condition {
  int64_t comparison = 0;  // 0 to 5: ==, !=, >, >=, <, <=
  int64_t value = 0;
  int64_t width = 4;
  bool is_unsigned = false;
};

// Returns the value that met the condition.
int64_t wait_until(std::byte* word, const Condition& condition, const Await& await);

// Waits for each of `count` slots in turn. They are 64 bytes apart, as in AscendNPU-IR's template for the operation.
void wait_for_slots(std::byte* slots, int64_t count, const Condition& condition, const Await& await);

}  // namespace jumar::shmem
