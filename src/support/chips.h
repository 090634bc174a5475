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
};

inline constexpr std::array<Chip, 9> kChips{{
    {"Ascend910B1", 24, 48},
    {"Ascend910B2", 24, 48},
    {"Ascend910B3", 20, 40},
    {"Ascend910B4", 20, 40, 96 << 20},
    {"Ascend910B4-1", 20, 40, 168 << 20},
    // One die of an Atlas A3.
    {"Ascend910_9381", 24, 48},
    {"Ascend910_9382", 24, 48},
    {"Ascend910_9391", 24, 48},
    {"Ascend910_9392", 24, 48},
}};

// The one that JUMAR_SOC names. Throws SetupError if that is unknown.
const Chip& current_chip();

}  // namespace jumar
