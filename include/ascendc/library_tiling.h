// The tiling structures of the vendor's library. The host makes classes of the same fields.
#pragma once

#include <cstdint>

// clang-format off
#define JUMAR_LIBRARY_TILINGS(STRUCTURE, FIELD)                                                                        \
  STRUCTURE(TCubeTiling,                                                                                               \
    FIELD(int32_t, usedCoreNum) FIELD(int32_t, M) FIELD(int32_t, N) FIELD(int32_t, Ka) FIELD(int32_t, Kb)              \
    FIELD(int32_t, singleCoreM) FIELD(int32_t, singleCoreN) FIELD(int32_t, singleCoreK) FIELD(int32_t, baseM)          \
    FIELD(int32_t, baseN) FIELD(int32_t, baseK) FIELD(int32_t, depthA1) FIELD(int32_t, depthB1) FIELD(int32_t, stepM)  \
    FIELD(int32_t, stepN) FIELD(int32_t, isBias) FIELD(int32_t, transLength) FIELD(int32_t, iterateOrder)              \
    FIELD(int32_t, shareMode) FIELD(int32_t, shareL1Size) FIELD(int32_t, shareL0CSize) FIELD(int32_t, shareUbSize)     \
    FIELD(int32_t, batchM) FIELD(int32_t, batchN) FIELD(int32_t, singleBatchM) FIELD(int32_t, singleBatchN)            \
    FIELD(int32_t, stepKa) FIELD(int32_t, stepKb) FIELD(int32_t, dbL0A) FIELD(int32_t, dbL0B) FIELD(int32_t, dbL0C)    \
    FIELD(int32_t, BatchNum))                                                                                          \
  STRUCTURE(SoftMaxTiling, FIELD(uint32_t, srcM) FIELD(uint32_t, srcK))                                                \
  STRUCTURE(UnPadTiling, FIELD(uint32_t, srcHeight) FIELD(uint32_t, srcWidth))                                         \
  STRUCTURE(LayerNormTiling,                                                                                           \
    FIELD(uint32_t, bLength) FIELD(uint32_t, sLength) FIELD(uint32_t, hLength) FIELD(uint32_t, originalHLength))       \
  STRUCTURE(RmsNormTiling,                                                                                             \
    FIELD(uint32_t, bLength) FIELD(uint32_t, sLength) FIELD(uint32_t, hLength) FIELD(uint32_t, originalHLength))
// clang-format on

namespace AscendC::tiling {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMAR_STRUCTURE(Name, fields) \
  struct Name {                       \
    fields                            \
  };
#define JUMAR_FIELD(Type, name) Type name = 0;
JUMAR_LIBRARY_TILINGS(JUMAR_STRUCTURE, JUMAR_FIELD)
#undef JUMAR_STRUCTURE
#undef JUMAR_FIELD
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace AscendC::tiling
