#include "machine/products.h"

#include <vector>

#include "machine/simd/routines.h"
#include "runtime/routines.h"

namespace jumar::machine {

Type sum_type_of(Type operand) { return operand >= Type::F16 ? Type::F32 : Type::I32; }

void widen_words(Type type, void* to, const void* from, int64_t count, bool hf32) {
  auto* words = static_cast<int32_t*>(to);
  const auto* bytes = static_cast<const int8_t*>(from);
  if (type == Type::I8) {
    std::copy_n(bytes, count, words);
  } else if (type == Type::I4) {
    for (int64_t k = 0; k < count; ++k) words[k] = static_cast<int8_t>(bytes[k / 2] << (k % 2 == 0 ? 4 : 0)) >> 4;
  } else {
    routines().widen(type == Type::I32 ? Type::F32 : type)(to, from, count);
  }
  if (!hf32 || type != Type::F32) return;
  for (int64_t k = 0; k < count; ++k) {
    const auto bits = static_cast<uint32_t>(words[k]);
    if ((bits & 0x7f800000) != 0x7f800000)
      words[k] = static_cast<int32_t>((bits + 0x7ff + (bits >> 12 & 1)) >> 12 << 12);
  }
}

void multiply(Type sum_type, void* sums, const void* addend, const void* a, const void* b, int64_t m, int64_t n,
              int64_t k) {
  (sum_type == Type::F32 ? jumar_dot_f32 : jumar_dot_i32)(sums, addend, a, b, 1, m, n, k,
                                                          work_area(Work::Panel, 16 * k), nullptr, 0);
}

[[gnu::noinline]] uint32_t* work_area(Work which, int64_t words) {
  struct alignas(64) Line {
    std::array<uint32_t, 16> words;
  };
  thread_local std::array<std::vector<Line>, 5> areas;
  std::vector<Line>& area = areas[static_cast<size_t>(which)];
  const auto lines = static_cast<size_t>(words + kSlack) / 16;
  if (area.size() < lines) area.resize(lines);
  return area.front().words.data();
}

}  // namespace jumar::machine
