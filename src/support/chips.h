#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace jumar {

// A chip's core counts, and the on-chip memory of one core.
struct Chip {
  std::string_view name;
  int cube_cores, vector_cores;
  int64_t l2_bytes = 192 << 20;
  int64_t ub_bytes = 192 << 10;
  int64_t l1_bytes = 512 << 10;
  int64_t l0a_bytes = 64 << 10;
  int64_t l0b_bytes = 64 << 10;
  int64_t l0c_bytes = 128 << 10;
  int64_t bias_bytes = 1 << 10;
  int64_t fixpipe_bytes = 2 << 10;
  bool is_950 = false;  // kernels compile for it, but the machine cannot execute its code
};

// The figures are those of AscendNPU-IR's table of targets. That has none for L2, so the 910B's stands in.
constexpr Chip ascend_950(std::string_view name, int cube_cores) {
  return {.name = name,
          .cube_cores = cube_cores,
          .vector_cores = 2 * cube_cores,
          .ub_bytes = 248 << 10,
          .l0c_bytes = 256 << 10,
          .is_950 = true};
}

inline constexpr auto kChips = std::to_array<Chip>({
    {"Ascend910B1", 24, 48},
    {"Ascend910B2", 24, 48},
    {"Ascend910B2C", 24, 48},
    {"Ascend910B3", 20, 40},
    {"Ascend910B4", 20, 40, 96 << 20},
    {"Ascend910B4-1", 20, 40, 168 << 20},
    // One die of an Atlas A3.
    {"Ascend910_9362", 20, 40},
    {"Ascend910_9372", 20, 40},
    {"Ascend910_9381", 24, 48},
    {"Ascend910_9382", 24, 48},
    {"Ascend910_9391", 24, 48},
    {"Ascend910_9392", 24, 48},
    ascend_950("Ascend910_950z", 4),
    ascend_950("Ascend910_9579", 28),
    ascend_950("Ascend910_957b", 28),
    ascend_950("Ascend910_957d", 28),
    ascend_950("Ascend910_9581", 32),
    ascend_950("Ascend910_9589", 32),
    ascend_950("Ascend910_958a", 32),
    ascend_950("Ascend910_958b", 32),
    ascend_950("Ascend910_9599", 36),
    ascend_950("Ascend950PR_950z", 4),
    ascend_950("Ascend950PR_9579", 28),
    ascend_950("Ascend950PR_957a", 28),
    ascend_950("Ascend950PR_957b", 28),
    ascend_950("Ascend950PR_957c", 28),
    ascend_950("Ascend950PR_957d", 28),
    ascend_950("Ascend950PR_9589", 32),
    ascend_950("Ascend950PR_958a", 32),
    ascend_950("Ascend950PR_958b", 32),
    ascend_950("Ascend950PR_958c", 32),
    ascend_950("Ascend950PR_958d", 32),
    ascend_950("Ascend950PR_9599", 36),
    ascend_950("Ascend950PR_959a", 36),
    ascend_950("Ascend950PR_959b", 36),
    ascend_950("Ascend950DT_950x", 8),
    ascend_950("Ascend950DT_950y", 8),
    ascend_950("Ascend950DT_9571", 28),
    ascend_950("Ascend950DT_9572", 28),
    ascend_950("Ascend950DT_9573", 28),
    ascend_950("Ascend950DT_9574", 28),
    ascend_950("Ascend950DT_9575", 28),
    ascend_950("Ascend950DT_9576", 28),
    ascend_950("Ascend950DT_9577", 28),
    ascend_950("Ascend950DT_9578", 28),
    ascend_950("Ascend950DT_9581", 32),
    ascend_950("Ascend950DT_9582", 32),
    ascend_950("Ascend950DT_9583", 32),
    ascend_950("Ascend950DT_9584", 32),
    ascend_950("Ascend950DT_9585", 32),
    ascend_950("Ascend950DT_9586", 32),
    ascend_950("Ascend950DT_9587", 32),
    ascend_950("Ascend950DT_9588", 32),
    ascend_950("Ascend950DT_9591", 36),
    ascend_950("Ascend950DT_9592", 36),
    ascend_950("Ascend950DT_9595", 36),
    ascend_950("Ascend950DT_9596", 36),
    ascend_950("Ascend950DT_95A1", 36),
    ascend_950("Ascend950DT_95A2", 36),
});

// Throws SetupError if the name is unknown.
const Chip& chip_named(std::string_view name);

// The one that JUMAR_SOC names, for the machine. Throws SetupError if that is unknown, or one that it cannot be.
const Chip& current_chip();

}  // namespace jumar
