#include "support/elem.h"

#include <gtest/gtest.h>

#include <cmath>

namespace jumar {
namespace {

TEST(EncodeFloat, RoundsToNearestEven) {
  EXPECT_EQ(encode_float(Elem::F16, 1.0), 0x3C00U);
  EXPECT_EQ(encode_float(Elem::F16, 1 + 0x1p-11), 0x3C00U);
  EXPECT_EQ(encode_float(Elem::F16, 1 + 0x3p-11), 0x3C02U);
  EXPECT_EQ(encode_float(Elem::BF16, -(2 - 0x1p-9)), 0xC000U);
  EXPECT_EQ(encode_float(Elem::E4M3, 0.4375), 0x2EU);
}

TEST(EncodeFloat, KeepsSubnormalsAndTheSignOfZero) {
  EXPECT_EQ(encode_float(Elem::F16, 0x1p-24), 1U);
  EXPECT_EQ(encode_float(Elem::F16, 0x1p-25), 0U);
  EXPECT_EQ(encode_float(Elem::F16, -0.0), 0x8000U);
  EXPECT_EQ(encode_float(Elem::E4M3Fnuz, -0.0), 0U);
}

TEST(EncodeFloat, OverflowsInSixteenBitsAndSaturatesInEight) {
  EXPECT_EQ(encode_float(Elem::F16, 65519.0), 0x7BFFU);
  EXPECT_EQ(encode_float(Elem::F16, 65520.0), 0x7C00U);
  EXPECT_EQ(encode_float(Elem::BF16, -INFINITY), 0xFF80U);
  EXPECT_EQ(encode_float(Elem::E4M3, 1e9), 0x7EU);
  EXPECT_EQ(encode_float(Elem::E5M2, -1e9), 0xFBU);
  EXPECT_EQ(encode_float(Elem::E5M2Fnuz, NAN), 0x80U);
}

}  // namespace
}  // namespace jumar
