#include "compiler/affine.h"

#include <gtest/gtest.h>

namespace jumar::compiler {
namespace {

using namespace ir;

class AffineTest : public testing::Test {
 protected:
  // base + slope * i
  Value* line(int64_t extent, int64_t base, int64_t slope) {
    const Type type{Elem::I32, {extent}};
    Value* steps = builder.binary(Opcode::Mul, builder.make(Opcode::Iota, type, {}), builder.constant(type, slope));
    return builder.binary(Opcode::Add, steps, builder.constant(type, base));
  }

  static int64_t known(Value* value) { return constant_bits(value).value_or(INT64_MIN); }

  Function function;
  Builder builder{function, function.body};
};

TEST_F(AffineTest, BoxesMatchTheirComparisons) {
  constexpr int64_t kExtent = 7;
  for (const Predicate predicate : {Predicate::Lt, Predicate::Le, Predicate::Gt, Predicate::Ge}) {
    for (const int64_t slope : {-3, -1, 1, 2}) {
      for (int64_t bound = -25; bound <= 25; ++bound) {
        Value* mask = builder.compare(predicate, line(kExtent, 2, slope), line(kExtent, bound, 0));
        const Box box = AffineAnalysis(builder).box(mask, {kExtent});
        ASSERT_EQ(box.rest, nullptr);
        for (int64_t i = 0; i < kExtent; ++i) {
          const int64_t holds = known(builder.compare(predicate, builder.index(2 + slope * i), builder.index(bound)));
          EXPECT_EQ(known(box.begin[0]) <= i && i < known(box.end[0]), holds == 1) << slope << ' ' << bound << ' ' << i;
        }
      }
    }
  }
}

TEST_F(AffineTest, ReadsStridesThroughViews) {
  Value* rows = builder.broadcast(builder.reshape(line(4, 5, 100), {4, 1}), {4, 6});
  Value* columns = builder.broadcast(builder.reshape(line(6, 1, -1), {1, 6}), {4, 6});
  const Affine form =
      AffineAnalysis(builder).affine(builder.transpose(builder.binary(Opcode::Add, rows, columns), {1, 0}));
  EXPECT_EQ(known(form.base), 6);
  EXPECT_EQ(known(form.strides[0]), -1);
  EXPECT_EQ(known(form.strides[1]), 100);
  EXPECT_TRUE(form.terms.empty());
}

TEST_F(AffineTest, KeepsWhatIsNotLinearAsATerm) {
  Value* wrapped = builder.binary(Opcode::RemS, line(8, 0, 1), line(8, 3, 0));
  const Affine form = AffineAnalysis(builder).affine(builder.binary(Opcode::Sub, line(8, 4, 2), wrapped));
  EXPECT_EQ(known(form.strides[0]), 2);
  ASSERT_EQ(form.terms.size(), 1U);
  EXPECT_EQ(form.terms[0].offsets, wrapped);
  EXPECT_EQ(form.terms[0].scale, -1);
}

}  // namespace
}  // namespace jumar::compiler
