#pragma once

#include <cstdint>
#include <string_view>

namespace jumar {

enum class Isa : uint8_t { Portable, Avx2, Avx512 };

// What host code may use. Compiled kernels and the runtime's routines must agree on it.
struct HostTarget {
  Isa isa = Isa::Portable;
  bool bf16_dot = false;  // AVX512-BF16
  bool int8_dot = false;  // AVX512-VNNI
};

// The best that this CPU has, or what JUMAR_ISA forces. Throws SetupError if that is unknown or absent.
const HostTarget& host_target();

std::string_view name(Isa isa);

}  // namespace jumar
