#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/routines.h"
#include "runtime/simd/table.h"
#include "support/isa.h"

namespace jumar {
namespace {

const simd::Table& table() {
#if defined(__x86_64__)
  if (host_target().isa == Isa::Avx512) return simd::kAvx512;
  if (host_target().isa == Isa::Avx2) return simd::kAvx2;
#endif
  return simd::kPortable;
}

struct Sorting {
  void* to;
  const void* from;
  int64_t outer, length, inner;
  bool descending;

  template <class T>
  void run() const {
    std::vector<T> line(length);
    for (int64_t which = 0; which < outer * inner; ++which) {
      const int64_t start = which / inner * length * inner + which % inner;
      for (int64_t k = 0; k < length; ++k) line[k] = static_cast<const T*>(from)[start + k * inner];
      std::sort(line.begin(), std::partition(line.begin(), line.end(), [](T value) { return !std::isnan(value); }));
      if (descending) std::reverse(line.begin(), line.end());
      for (int64_t k = 0; k < length; ++k) static_cast<T*>(to)[start + k * inner] = line[k];
    }
  }

  template <class T>
  void run_on_integers(bool is_unsigned) const {
    is_unsigned ? run<std::make_unsigned_t<T>>() : run<T>();
  }
};

template <class T>
void count_values(int32_t* bins, uint64_t bin_count, const T* values, int64_t count) {
  for (int64_t k = 0; k < count; ++k) {
    if (values[k] < bin_count) ++bins[values[k]];
  }
}

}  // namespace
}  // namespace jumar

using jumar::Elem;

#define JUMAR_DISPATCH(name, routines)                                                                               \
  void jumar_##name(void* result, const void* addend, const void* a, const void* b, int64_t batch, int64_t rows,     \
                    int64_t columns, int64_t depth, void* work, const jumar::Forecast* ahead, int64_t ahead_count) { \
    jumar::routines.name(result, addend, a, b, batch, rows, columns, depth, work, ahead, ahead_count);               \
  }
JUMAR_DISPATCH(dot_f32, table())
JUMAR_DISPATCH(dot_f64, table())
JUMAR_DISPATCH(dot_i32, table())
JUMAR_DISPATCH(dot_i64, table())
JUMAR_DISPATCH(dot_bf16, table())
JUMAR_DISPATCH(dot_i8, table())
#if defined(__x86_64__)
JUMAR_DISPATCH(dot_i16, simd::kAvx2)
#endif
#undef JUMAR_DISPATCH

void jumar_transpose(char* to, int64_t to_pitch, const char* from, int64_t from_pitch, int64_t rows, int64_t columns,
                     int64_t size) {
  jumar::table().transpose(to, to_pitch, from, from_pitch, rows, columns, size);
}

void jumar_sort(void* to, const void* from, int64_t outer, int64_t length, int64_t inner, int64_t elem,
                int64_t is_unsigned, int64_t descending) {
  const jumar::Sorting sorting{to, from, outer, length, inner, descending != 0};
  switch (static_cast<Elem>(elem)) {
    case Elem::F32:
      return sorting.run<float>();
    case Elem::F64:
      return sorting.run<double>();
    case Elem::I1:
    case Elem::I8:
      return sorting.run_on_integers<int8_t>(is_unsigned != 0);
    case Elem::I16:
      return sorting.run_on_integers<int16_t>(is_unsigned != 0);
    case Elem::I32:
      return sorting.run_on_integers<int32_t>(is_unsigned != 0);
    default:
      return sorting.run_on_integers<int64_t>(is_unsigned != 0);
  }
}

void jumar_histogram(int32_t* bins, int64_t bin_count, const void* values, int64_t count, int64_t size) {
  std::fill_n(bins, bin_count, 0);
  if (size == 4) {
    jumar::count_values(bins, bin_count, static_cast<const uint32_t*>(values), count);
  } else {
    jumar::count_values(bins, bin_count, static_cast<const uint64_t*>(values), count);
  }
}

// Steps that repeat, or alternate between two sizes, are expected to go on, even after one that breaks the pattern.
void jumar_forecast(jumar::Forecast* forecast, int64_t start, int64_t pitch, int64_t rows, int64_t row_bytes,
                    int64_t only_jumps) {
  const auto step = static_cast<int64_t>(static_cast<uint64_t>(start) - forecast->last_start);
  const auto [first, second, third] = forecast->last_steps;
  uint64_t ahead = 0;
  if (step == first || first == second || (step == second && first == third)) {
    ahead = first;
  } else if (step == second) {
    ahead = step;
  }
  if (only_jumps != 0 && rows == 1 && std::cmp_equal(ahead, row_bytes)) ahead = 0;
  *forecast = {
      static_cast<int64_t>(start + ahead), pitch, ahead != 0 ? rows : 0, row_bytes, start, {step, first, second}};
}

void jumar_move_lanes(char* to, const char* from, uint64_t mask, int64_t size) {
  while (mask != 0) {
    const int first = std::countr_zero(mask);
    std::memcpy(to + first * size, from + first * size, std::countr_one(mask >> first) * size);
    mask &= mask + (uint64_t{1} << first);
  }
}
