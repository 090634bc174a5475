#include "runtime/routines.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "runtime/simd/table.h"
#include "support/isa.h"

namespace jumar {
namespace {

std::vector<const simd::Table*> usable_tables() {
  std::vector<const simd::Table*> tables{&simd::kPortable};
#if defined(__x86_64__)
  if (host_target().isa >= Isa::Avx2) tables.push_back(&simd::kAvx2);
  if (host_target().isa >= Isa::Avx512) tables.push_back(&simd::kAvx512);
#endif
  return tables;
}

// Whole numbers, so that every order of summation is exact.
int64_t sample(int64_t position) { return position * 37 % 255 - 127; }

// Inputs have the margin that scratch has; the result has none, so the sanitizer sees any overrun.
template <class Element, class Sum>
void check_dot(JumarDot* dot, Element (*encode)(int64_t)) {
  for (const auto& [rows, columns, depth] :
       {std::array<int64_t, 3>{1, 1, 4}, {13, 37, 8}, {20, 112, 12}, {32, 75, 8}}) {
    constexpr int64_t kBatch = 2;
    std::vector<Element> a(kBatch * rows * depth);
    std::vector<Element> b(kBatch * depth * columns + 64);
    for (int64_t k = 0; k < std::ssize(a); ++k) a[k] = encode(sample(k));
    for (int64_t k = 0; k < std::ssize(b); ++k) b[k] = encode(sample(k + 11));
    std::vector<Sum> result(kBatch * rows * columns);
    const std::vector<Sum> addend(result.size() + 64, 3);
    std::vector<Element> work(depth * (columns + 15) + 4 * rows);
    // Forecasts may be empty, or wrong.
    const std::array<Forecast, 3> ahead{{{}, {-100, 64, 3, 200}, {4096, INT64_MIN, 5, 0}}};
    dot(result.data(), addend.data(), a.data(), b.data(), kBatch, rows, columns, depth, work.data(), ahead.data(),
        std::ssize(ahead));
    for (int64_t at = 0; at < std::ssize(result); ++at) {
      const int64_t row = at / columns;
      int64_t sum = 3;
      for (int64_t k = 0; k < depth; ++k) {
        sum += sample(row * depth + k) * sample((row / rows * depth + k) * columns + at % columns + 11);
      }
      ASSERT_EQ(result[at], static_cast<Sum>(sum)) << rows << 'x' << columns << " at " << at;
    }
  }
}

template <class T>
T plain(int64_t value) {
  return static_cast<T>(value);
}

TEST(Dot, MatchesThePlainProductAtRaggedSizes) {
  for (const simd::Table* table : usable_tables()) {
    check_dot<float, float>(table->dot_f32, plain<float>);
    check_dot<double, double>(table->dot_f64, plain<double>);
    check_dot<int32_t, int32_t>(table->dot_i32, plain<int32_t>);
    check_dot<int64_t, int64_t>(table->dot_i64, plain<int64_t>);
  }
}

#if defined(__x86_64__)
TEST(Dot, PairsOfInt16MatchToo) {
  if (host_target().isa == Isa::Portable) GTEST_SKIP() << "this CPU lacks AVX2";
  check_dot<int16_t, int32_t>(jumar_dot_i16, plain<int16_t>);
}
#endif

TEST(Dot, PackedInstructionsMatchToo) {
  if (!host_target().bf16_dot || !host_target().int8_dot) GTEST_SKIP() << "this CPU lacks them";
  check_dot<int8_t, int32_t>(jumar_dot_i8, plain<int8_t>);
  check_dot<uint16_t, float>(jumar_dot_bf16, [](int64_t value) {
    return static_cast<uint16_t>(encode_float(Elem::BF16, static_cast<double>(value)));
  });
}

TEST(Transpose, TurnsEverySizeOfElement) {
  constexpr int64_t kRows = 39;
  constexpr int64_t kColumns = 21;
  for (const simd::Table* table : usable_tables()) {
    for (const int64_t size : {1, 2, 4, 8}) {
      std::vector<char> from(kRows * kColumns * size);
      for (int64_t k = 0; k < std::ssize(from); ++k) from[k] = static_cast<char>(sample(k));
      std::vector<char> to(from.size());
      table->transpose(to.data(), kRows * size, from.data(), kColumns * size, kRows, kColumns, size);
      for (int64_t k = 0; k < std::ssize(from); ++k) {
        const int64_t element = k / size;
        ASSERT_EQ(to[(element % kColumns * kRows + element / kColumns) * size + k % size], from[k]);
      }
    }
  }
}

TEST(Sort, PutsNanAboveEverything) {
  const std::array<float, 4> values{2, NAN, -INFINITY, 7};
  std::array<float, 4> sorted{};
  jumar_sort(sorted.data(), values.data(), 1, 4, 1, static_cast<int64_t>(Elem::F32), 0, 1);
  EXPECT_TRUE(std::isnan(sorted[0]));
  EXPECT_EQ(std::vector(sorted.begin() + 1, sorted.end()), (std::vector<float>{7, 2, -INFINITY}));
}

TEST(MoveLanes, CopiesOnlyTheLanesThatAreOn) {
  for (const uint64_t mask : {uint64_t{0}, ~uint64_t{0}, uint64_t{0xF000'0000'0000'00A7}}) {
    std::array<char, 64> from{};
    std::array<char, 64> to{};
    std::iota(from.begin(), from.end(), 1);
    jumar_move_lanes(to.data(), from.data(), mask, 1);
    for (size_t k = 0; k < to.size(); ++k) EXPECT_EQ(to[k], (mask >> k & 1) != 0 ? from[k] : 0);
  }
}

}  // namespace
}  // namespace jumar
