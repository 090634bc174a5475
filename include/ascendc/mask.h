// The mask register, and the parameters of vector instructions that work in repeats.
#pragma once

#include "tensor.h"

namespace jumar::ascendc {

using machine::Lanes;
using machine::Op;

// The API takes a mask as a count of leading elements, or as two words of bits.
struct Mask {
  Mask(uint64_t leading) : given{Lanes::Prefix, 1, leading} {}
  template <class Word, class = std::enable_if_t<std::is_same_v<Word, uint64_t>>>
  Mask(const Word* bits) : given{Lanes::Bits, 1, bits[0]}, words(bits) {}

  // The second word is read only for two-byte types: for others, a caller may have only one.
  template <bool kSetMask, class... Types>
  [[nodiscard]] Lanes lanes(int64_t repeats) const {
    if (!kSetMask) return {Lanes::Register, repeats};
    return {given.kind, repeats, given.low, words != nullptr && ((sizeof(Types) <= 2) && ...) ? words[1] : 0};
  }

  Lanes given;
  const uint64_t* words = nullptr;
};

template <bool kSetMask = true>
Lanes counted(int64_t count) {
  return {kSetMask ? Lanes::Count : Lanes::Register, 1, static_cast<uint64_t>(count)};
}

template <class T>
machine::Operand scalar_operand(const T& value) {
  return {nullptr, 1, 8, true, Scalar::of(value)};
}

template <class To, class From = To>
void compute(Op op, const Lanes& lanes, const machine::Operand& to, const machine::Operand& a) {
  machine::compute(op, type_of<To>(), type_of<From>(), lanes, to, a, nullptr);
}

template <class To, class From = To>
void compute(Op op, const Lanes& lanes, const machine::Operand& to, const machine::Operand& a,
             const machine::Operand& b) {
  machine::compute(op, type_of<To>(), type_of<From>(), lanes, to, a, &b);
}

}  // namespace jumar::ascendc

namespace AscendC {

struct UnaryRepeatParams {
  constexpr UnaryRepeatParams() = default;
  constexpr UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat,
                              bool upperHalf = false)
      : dstBlkStride(dstBlock),
        srcBlkStride(srcBlock),
        dstRepStride(dstRepeat),
        srcRepStride(srcRepeat),
        halfBlock(upperHalf) {}

  [[nodiscard]] jumar::machine::Operand dst(const jumar::ascendc::Local& tensor) const {
    return tensor.operand(dstBlkStride, dstRepStride);
  }
  [[nodiscard]] jumar::machine::Operand src(const jumar::ascendc::Local& tensor) const {
    return tensor.operand(srcBlkStride, srcRepStride);
  }

  uint32_t blockNumber = DEFAULT_BLK_NUM;
  uint16_t dstBlkStride = 1, srcBlkStride = 1;
  uint8_t dstRepStride = 8, srcRepStride = 8;
  bool repeatStrideMode = false, strideSizeMode = false, halfBlock = false;
};

struct BinaryRepeatParams {
  constexpr BinaryRepeatParams() = default;
  constexpr BinaryRepeatParams(uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block, uint8_t dstRepeat,
                               uint8_t src0Repeat, uint8_t src1Repeat)
      : dstBlkStride(dstBlock),
        src0BlkStride(src0Block),
        src1BlkStride(src1Block),
        dstRepStride(dstRepeat),
        src0RepStride(src0Repeat),
        src1RepStride(src1Repeat) {}

  [[nodiscard]] jumar::machine::Operand dst(const jumar::ascendc::Local& tensor) const {
    return tensor.operand(dstBlkStride, dstRepStride);
  }
  [[nodiscard]] jumar::machine::Operand src0(const jumar::ascendc::Local& tensor) const {
    return tensor.operand(src0BlkStride, src0RepStride);
  }
  [[nodiscard]] jumar::machine::Operand src1(const jumar::ascendc::Local& tensor) const {
    return tensor.operand(src1BlkStride, src1RepStride);
  }

  uint32_t blockNumber = DEFAULT_BLK_NUM;
  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
  bool repeatStrideMode = false, strideSizeMode = false;
};

enum class MaskMode : uint8_t { NORMAL, COUNTER };

inline void SetMaskCount() { jumar::machine::set_mask_mode(true); }
inline void SetMaskNorm() { jumar::machine::set_mask_mode(false); }

template <class T, MaskMode kMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  jumar::machine::set_mask({jumar::machine::Lanes::Bits, 1, low, high});
}

template <class T, MaskMode kMode = MaskMode::NORMAL>
void SetVectorMask(int32_t length) {
  jumar::machine::set_mask({kMode == MaskMode::COUNTER ? jumar::machine::Lanes::Bits : jumar::machine::Lanes::Prefix, 1,
                            static_cast<uint64_t>(length)});
}

inline void ResetMask() { SetVectorMask<half>(FULL_MASK, FULL_MASK); }

inline void InitSocState() {
  jumar::machine::set_mask({jumar::machine::Lanes::Count});
  jumar::machine::set_atomic(jumar::machine::Atomic::None);
}

}  // namespace AscendC
