// What a kernel compiled for the host and the runtime agree on.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "support/elem.h"
#include "support/error.h"

namespace jumar {

// The state of one running program. Compiled code addresses its fields by offset.
struct Frame {
  std::array<int32_t, 3> program{};
  std::array<int32_t, 3> grid{};
  int32_t budget = 0;  // work left before the next call of jumar_poll
  int32_t nest = -1;   // the loop nest that touched memory last
  int32_t site = -1;   // the gather, scatter or call in progress, if any
  // Per site, the address of the row that it touched last. A fault is put down to the nearest one of the nest, so
  // inner loops need no bookkeeping.
  uint64_t* rows = nullptr;
};

// Runs one program. Each argument has a slot of 8 bytes; a float is in its type's own format.
using KernelEntry = void (*)(Frame* frame, const uint64_t* arguments, char* scratch);

// Vector code may read this far before and after its scratch.
inline constexpr int64_t kScratchMargin = 2048;

// A loop that polls memory. Compiled code zeroes `turns` before the loop, and sets the next four after each turn.
struct Spin {
  int64_t turns = 0;
  int64_t state = 0;  // the loop is waiting for as long as this stays the same
  int64_t seen = 0, wanted = 0;
  int64_t known = 0;  // how many of those two are given; negative if they are the bits of doubles
  int64_t last_state = 0, idle_turns = 0, idle_since = 0;
};

// Where a load or store will go next, judging by where it has been. Scratch starts with kMaxForecasts of these, zeroed.
struct Forecast {
  int64_t start = 0;  // an address
  int64_t pitch = 0;
  int64_t rows = 0;  // 0 if there is no telling
  int64_t row_bytes = 0;
  int64_t last_start = 0;
  std::array<int64_t, 3> last_steps{};  // the latest first
};

inline constexpr int64_t kMaxForecasts = 32;

// A place in a kernel that can fail or print.
struct Site {
  Location where;
  std::string text;  // "load", "store" or "atomic"; an assertion's message; a print's prefix
  int32_t nest = -1;
};

struct KernelInfo {
  std::string name;
  Location where;
  std::vector<Elem> parameters;
  std::vector<Site> sites;
  int64_t scratch_bytes = 0;
  bool waits = false;  // a program may wait for another
};

}  // namespace jumar
