// Scalars. An integer is kept sign-extended, a Bool as 0 or 1, and a float as the bits of its own format.
#pragma once

#include <array>
#include <cstring>

#include "jumar/types.h"
#include "support/elem.h"

namespace jumar::hivm {

constexpr bool is_real(Type type) { return type >= Type::F16; }
constexpr bool is_unsigned(Type type) {
  return type == Type::U8 || type == Type::U16 || type == Type::U32 || type == Type::U64;
}

inline constexpr auto kWidths = [] {
  std::array<uint8_t, static_cast<size_t>(Type::F64) + 1> widths{};
  for (size_t type = 0; type < widths.size(); ++type) widths[type] = bits_in(static_cast<Type>(type));
  widths[static_cast<size_t>(Type::Bool)] = 1;
  return widths;
}();

constexpr int width_of(Type type) { return kWidths[static_cast<size_t>(type)]; }
constexpr int64_t wrap(Type type, uint64_t bits) { return wrap_to_bits(bits, width_of(type)); }
constexpr uint64_t zero_extended(Type type, int64_t word) {
  return static_cast<uint64_t>(word) & ~uint64_t{0} >> (64 - width_of(type));
}
constexpr int64_t sign_extended(Type type, int64_t word) { return type == Type::Bool ? -word : word; }

inline double to_real(Type type, int64_t word) {
  if (type == Type::F32) return with_bits_of<float>(static_cast<uint32_t>(word));
  if (type == Type::F64) return with_bits_of<double>(word);
  return type == Type::F16 ? HalfFormat::widen(word) : BrainFormat::widen(word);
}

inline int64_t from_real(Type type, double value) {
  if (type == Type::F32) return with_bits_of<int32_t>(static_cast<float>(value));
  if (type == Type::F64) return with_bits_of<int64_t>(value);
  return wrap(type, encode_float(type == Type::F16 ? Elem::F16 : Elem::BF16, value));
}

// Element `index` of dense memory, where a Bool is a byte.
inline int64_t word_at(Type type, const void* data, int64_t index = 0) {
  const char* place = static_cast<const char*>(data) + index * bytes_of(type);
  const auto as = [place](auto value) -> int64_t {
    std::memcpy(&value, place, sizeof(value));
    return value;
  };
  const int64_t bytes = bytes_of(type);
  return bytes == 4 ? as(int32_t{}) : bytes == 8 ? as(int64_t{}) : bytes == 2 ? as(int16_t{}) : as(int8_t{});
}

inline void set_word_at(Type type, void* data, int64_t index, int64_t word) {
  std::memcpy(static_cast<char*>(data) + index * bytes_of(type), &word, bytes_of(type));
}

}  // namespace jumar::hivm
