// The built-in functions of the vendor's compiler that kernels call directly, on raw pointers.
#pragma once

#include "copy.h"
#include "mask.h"
#include "scalar.h"

inline int64_t get_block_idx() { return jumar::machine::identity().block; }
inline int64_t get_block_num() { return AscendC::GetBlockNum(); }
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_subblockdim() { return AscendC::GetSubBlockNum(); }

namespace jumar::ascendc {

template <int64_t (*kRead)()>
struct Register {
  operator int64_t() const { return kRead(); }
};

}  // namespace jumar::ascendc

inline constexpr jumar::ascendc::Register<get_block_idx> block_idx;
inline constexpr jumar::ascendc::Register<get_block_num> block_num;

constexpr uint64_t sbitset0(uint64_t bits, int64_t index) { return bits & ~(uint64_t{1} << index % 64); }
constexpr uint64_t sbitset1(uint64_t bits, int64_t index) { return bits | uint64_t{1} << index % 64; }
inline int64_t sff0(uint64_t bits) { return AscendC::GetSFFValue<0>(bits); }
inline int64_t sff1(uint64_t bits) { return AscendC::GetSFFValue<1>(bits); }
inline int64_t bcnt0(uint64_t bits) { return AscendC::GetBitCount<0>(bits); }
inline int64_t bcnt1(uint64_t bits) { return AscendC::GetBitCount<1>(bits); }

// The address of a byte of UB.
inline uint64_t get_imm(uint64_t offset) { return jumar::machine::window_of(jumar::machine::Space::Ub).start + offset; }

inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }
inline void set_atomic_none() { AscendC::SetAtomicNone(); }

inline void copy_gm_to_ubuf(void* dst, const void* src, uint8_t /*id*/, uint16_t count, uint16_t blocks,
                            uint16_t srcGap, uint16_t dstGap) {
  using jumar::machine::Space;
  jumar::ascendc::copy_blocks({dst, Space::Ub}, {const_cast<void*>(src), Space::Gm}, {count, blocks, srcGap, dstGap});
}

inline void copy_ubuf_to_gm(void* dst, const void* src, uint8_t /*id*/, uint16_t count, uint16_t blocks,
                            uint16_t srcGap, uint16_t dstGap) {
  using jumar::machine::Space;
  jumar::ascendc::copy_blocks({dst, Space::Gm}, {const_cast<void*>(src), Space::Ub}, {count, blocks, srcGap, dstGap});
}
