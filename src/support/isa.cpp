#include "support/isa.h"

#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "support/error.h"

namespace jumar {
namespace {

constexpr std::array<std::string_view, 3> kNames{"portable", "avx2", "avx512"};

HostTarget detect() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return {Isa::Avx512, __builtin_cpu_supports("avx512bf16") != 0, __builtin_cpu_supports("avx512vnni") != 0};
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    return {Isa::Avx2};
  }
#endif
  return {};
}

HostTarget choose() {
  const HostTarget best = detect();
  const char* forced = std::getenv("JUMAR_ISA");
  if (forced == nullptr || *forced == 0) return best;
  for (const Isa isa : {Isa::Portable, Isa::Avx2, Isa::Avx512}) {
    if (name(isa) != forced) continue;
    if (isa > best.isa) {
      throw SetupError(fmt::format("JUMAR_ISA is '{}', but this CPU has no more than {}", forced, name(best.isa)));
    }
    return isa == best.isa ? best : HostTarget{isa};
  }
  throw SetupError(fmt::format("JUMAR_ISA is '{}'; it must be avx512, avx2 or portable", forced));
}

}  // namespace

const HostTarget& host_target() {
  static const HostTarget target = choose();
  return target;
}

std::string_view name(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

}  // namespace jumar
