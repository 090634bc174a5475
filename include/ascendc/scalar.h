// A core's place in its launch, and scalar helpers.
#pragma once

#include "keywords.h"

// The vendor's compiler has these four built in. They are less specialised than std::min and most of a user's own.
template <class A, class B, class = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>>>
constexpr std::common_type_t<A, B> min(A a, B b) {
  using T = std::common_type_t<A, B>;
  return static_cast<T>(b) < static_cast<T>(a) ? b : a;
}

template <class A, class B, class = std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>>>
constexpr std::common_type_t<A, B> max(A a, B b) {
  using T = std::common_type_t<A, B>;
  return static_cast<T>(a) < static_cast<T>(b) ? b : a;
}

template <class T, class... None, class = std::enable_if_t<std::is_arithmetic_v<T> && sizeof...(None) == 0>>
constexpr T abs(T value, None... /*none*/) {
  return value < T{} ? -value : value + T{};
}

template <class T, class... None, class = std::enable_if_t<std::is_arithmetic_v<T> && sizeof...(None) == 0>>
float sqrt(T value, None... /*none*/) {
  return __builtin_sqrtf(static_cast<float>(value));
}

namespace AscendC {

namespace Std {
using ::abs, ::sqrt;
}

inline int64_t GetSubBlockIdx() { return jumar::machine::identity().sub_block; }
inline int64_t GetSubBlockNum() { return jumar::machine::identity().sub_blocks; }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }
inline int64_t GetBlockNum() { return jumar::machine::identity().blocks; }
inline int64_t GetBlockIdx() { return jumar::machine::identity().block * GetSubBlockNum() + GetSubBlockIdx(); }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
inline void GetArchVersion(uint32_t& version) { version = __CCE_AICORE__; }
// There is no clock: it counts its own calls.
inline int64_t GetSystemCycle() { return ++jumar::machine::registers().cycles; }

// Never null, since kernels give up on that: Jumar's library needs no workspace.
inline uint8_t* GetSysWorkSpacePtr() {
  jumar::machine::Registers& registers = jumar::machine::registers();
  return registers.workspace != nullptr ? registers.workspace : reinterpret_cast<uint8_t*>(&registers);
}
inline void SetSysWorkSpace(uint8_t* workspace) {
  if (jumar::machine::registers().workspace == nullptr) jumar::machine::registers().workspace = workspace;
}
inline void SetSysWorkspace(uint8_t* workspace) { SetSysWorkSpace(workspace); }
inline void SetSysWorkspaceForce(uint8_t* workspace) { jumar::machine::registers().workspace = workspace; }
inline uint8_t* GetUserWorkspace(uint8_t* workspace) {
  uint8_t* const whole = jumar::machine::registers().workspace;
  return (whole != nullptr ? whole : workspace) + RESERVED_WORKSPACE;
}

// This block's share of a tensor.
template <class T>
uint8_t* ParamOffset(uint8_t* tensor, uint64_t perBlock) {
  return tensor + GetBlockIdx() * perBlock * sizeof(T);
}

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }

struct AscendCUtils {
  static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
  static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
  static constexpr int32_t GetC0Count(int32_t bytes) { return DEFAULT_C0_SIZE / bytes; }
};

inline int64_t CountLeadingZero(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }
inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
  return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

template <int kBit>
int64_t GetBitCount(uint64_t value) {
  return __builtin_popcountll(kBit == 1 ? value : ~value);
}

template <int kBit>
int64_t ScalarGetCountOfValue(uint64_t value) {
  return GetBitCount<kBit>(value);
}

template <int kBit>
int64_t GetSFFValue(uint64_t value) {
  return __builtin_ffsll(static_cast<int64_t>(kBit == 1 ? value : ~value)) - 1;
}

template <int kBit>
int64_t ScalarGetSFFValue(uint64_t value) {
  return GetSFFValue<kBit>(value);
}

template <class T>
float ToFloat(const T& value) {
  return static_cast<float>(value);
}

inline bfloat16_t ToBfloat16(const float& value) { return value; }

}  // namespace AscendC
