// Everything in this folder's headers is templated on the vector's width, and uses no inline function from elsewhere:
// the linker could otherwise pick a copy that was built for an instruction set which this CPU lacks.
#pragma once

#include <cstdint>

namespace jumar::simd {

template <class T, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(T) * Lanes)]] = T;
};

template <class T, int Lanes>
using Vector = typename VectorOf<T, Lanes>::Type;

template <class V>
[[gnu::always_inline]] static inline V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof(V));
  return value;
}

template <class V>
[[gnu::always_inline]] static inline void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof(V));
}

}  // namespace jumar::simd
