// Reductions, and routines between vectors and bits.
#pragma once

#include "machine/simd/maths.h"

namespace jumar::machine {
namespace {  // NOLINT(misc-anonymous-namespace-in-header)

template <class Use>
[[gnu::always_inline]] inline auto with_combiner(Op op, const Use& use) {
  if (op == Op::Max) return use([](Floats a, Floats b) { return larger(a, b); }, -kInfinity);
  if (op == Op::Min) return use([](Floats a, Floats b) { return smaller(a, b); }, kInfinity);
  return use([](Floats a, Floats b) { return a + b; }, 0.0F);
}

// Lanes First, First + 2 and so on of two vectors.
template <int First>
Floats every_other(Floats a, Floats b) {
#if defined(__clang__)
  for (int lane = 0; lane < kLanes; ++lane)
    a[lane] = 2 * lane < kLanes ? a[2 * lane + First] : b[2 * lane + First - kLanes];
  return a;
#else
  return __builtin_shuffle(a, b, lane_numbers() * 2 + First);
#endif
}

inline void pair_up(Op op, float* to, const float* from, int64_t pairs) {
  with_combiner(op, [=](auto combine, float /*neutral*/) {
    produce(to, pairs * 4, [=](int64_t k) {
      const auto a = nth<Floats>(from, 2 * k), b = nth<Floats>(from, 2 * k + 1);
      return combine(every_other<0>(a, b), every_other<1>(a, b));
    });
  });
}

using Eight = Vector<float, 8>;
using Four = Vector<float, 4>;

// Sums of neighbours, of `a` and then `b` within each 16 bytes, where shuffles are cheap.
inline Eight neighbours(Eight a, Eight b) {
#if JUMAR_VECTOR_BYTES >= 32
  return _mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xdd);
#else
  return Eight{a[0], a[2], b[0], b[2], a[4], a[6], b[4], b[6]} + Eight{a[1], a[3], b[1], b[3], a[5], a[7], b[5], b[7]};
#endif
}

inline void sum_repeats(float* to, const float* from, int64_t repeats) {
  for (int64_t repeat = 0; repeat < repeats; ++repeat, from += 64) {
    const auto four_blocks = [](const float* start) {
      const Eight halves = neighbours(neighbours(nth<Eight>(start, 0), nth<Eight>(start, 1)),
                                      neighbours(nth<Eight>(start, 2), nth<Eight>(start, 3)));
      const Four blocks =
          Four{halves[0], halves[1], halves[2], halves[3]} + Four{halves[4], halves[5], halves[6], halves[7]};
      return (blocks[0] + blocks[1]) + (blocks[2] + blocks[3]);
    };
    to[repeat] = four_blocks(from) + four_blocks(from + 32);
  }
}

inline float fold(Op op, const float* from, int64_t count) {
  return with_combiner(op, [=](auto combine, float neutral) {
    Floats total = all(neutral);
    int64_t k = 0;
    for (; (k + 4) * kLanes <= count; k += 4) {
      total = combine(total, combine(combine(nth<Floats>(from, k), nth<Floats>(from, k + 1)),
                                     combine(nth<Floats>(from, k + 2), nth<Floats>(from, k + 3))));
    }
    for (; k * kLanes < count; ++k) {
      total = combine(total,
                      lane_numbers() < static_cast<int32_t>(count - k * kLanes) ? nth<Floats>(from, k) : all(neutral));
    }
    for (int left = kLanes; left > 1; left /= 2)
      total = combine(every_other<0>(total, total), every_other<1>(total, total));
    return total[0];
  });
}

template <class V>
void compare_as(Relation relation, uint8_t* bits, Source a, Source b, int64_t count) {
  const auto run = [=](auto holds) {
    for (int64_t group = 0; group < count / 16; ++group) {
      uint32_t found = 0;
      for (int64_t part = 0; part < 16 / kLanes; ++part) {
        const int64_t k = group * (16 / kLanes) + part;
        found |= bits_of(holds(nth<V>(a, k), nth<V>(b, k))) << part * kLanes;
      }
      store(bits + 2 * group, static_cast<uint16_t>(found));
    }
  };
  if (relation == Relation::Lt) run([](V x, V y) { return x < y; });
  if (relation == Relation::Gt) run([](V x, V y) { return x > y; });
  if (relation == Relation::Eq) run([](V x, V y) { return x == y; });
  if (relation == Relation::Le) run([](V x, V y) { return x <= y; });
  if (relation == Relation::Ge) run([](V x, V y) { return x >= y; });
  if (relation == Relation::Ne) run([](V x, V y) { return x != y; });
}

inline void compare_lanes(Relation relation, Type type, uint8_t* bits, Source a, Source b, int64_t count) {
  type == Type::F32 ? compare_as<Floats>(relation, bits, a, b, count) : compare_as<Ints>(relation, bits, a, b, count);
}

template <class T>
void select_as(void* to, const uint8_t* bits, Source a, Source b, int64_t count) {
  using V = Vector<T, kLanes>;
  const V weights = __builtin_convertvector((Ints{} + 1) << lane_numbers(), V);
  produce(to, count * sizeof(T), [=](int64_t k) {
    const auto chosen = static_cast<T>(load<uint16_t>(bits + k * kLanes / 8) >> k * kLanes % 8);
    return (weights & chosen) != 0 ? nth<V>(a, k) : nth<V>(b, k);
  });
}

inline void select_lanes(int64_t size, void* to, const uint8_t* bits, Source a, Source b, int64_t count) {
  size == 2 ? select_as<uint16_t>(to, bits, a, b, count) : select_as<uint32_t>(to, bits, a, b, count);
}

}  // namespace
}  // namespace jumar::machine
