// Tilings and work-buffer sizes for the library's vector functions. Jumar's need no work buffer, so the sizes are only
// plausible: a repeat or the whole tensor, times the temporaries that such a function has on the chip.
#pragma once

#include "platform.h"
#include "tiling_data.h"

namespace jumar::ascendc {

inline void work_sizes(const ge::Shape& shape, uint32_t type_size, uint32_t temporaries, uint32_t& most,
                       uint32_t& least) {
  least = 256 * temporaries;
  most = std::max<uint32_t>(least, shape.GetShapeSize() * type_size * temporaries);
}

// Leading axes count as rows.
inline std::array<uint32_t, 2> as_matrix(const ge::Shape& shape) {
  const int64_t length = std::max<int64_t>(shape.GetDim(shape.GetDimNum() - 1), 1);
  return {static_cast<uint32_t>(shape.GetShapeSize() / length), static_cast<uint32_t>(length)};
}

}  // namespace jumar::ascendc

namespace AscendC {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMAR_WORK_SIZES(Name, temporaries)                                                               \
  inline void Get##Name##MaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool /*reuseSource*/, \
                                       uint32_t& most, uint32_t& least) {                                 \
    jumar::ascendc::work_sizes(shape, typeSize, temporaries, most, least);                                \
  }
// NOLINTEND(bugprone-macro-parentheses)
// clang-format off
JUMAR_WORK_SIZES(Tanh, 2) JUMAR_WORK_SIZES(Sigmoid, 1) JUMAR_WORK_SIZES(Erf, 3) JUMAR_WORK_SIZES(Erfc, 7)
JUMAR_WORK_SIZES(Sin, 3) JUMAR_WORK_SIZES(Cos, 3) JUMAR_WORK_SIZES(Tan, 4) JUMAR_WORK_SIZES(Asin, 2)
JUMAR_WORK_SIZES(Acos, 2) JUMAR_WORK_SIZES(Atan, 5) JUMAR_WORK_SIZES(Sinh, 1) JUMAR_WORK_SIZES(Cosh, 2)
JUMAR_WORK_SIZES(Log, 1) JUMAR_WORK_SIZES(Exp, 3) JUMAR_WORK_SIZES(Floor, 1) JUMAR_WORK_SIZES(Ceil, 1)
JUMAR_WORK_SIZES(Round, 1) JUMAR_WORK_SIZES(Trunc, 1) JUMAR_WORK_SIZES(Frac, 1) JUMAR_WORK_SIZES(Sign, 3)
JUMAR_WORK_SIZES(Fmod, 3) JUMAR_WORK_SIZES(Xor, 1) JUMAR_WORK_SIZES(Clamp, 1) JUMAR_WORK_SIZES(LayerNorm, 3)
// clang-format on
#undef JUMAR_WORK_SIZES

                        inline void GetGeluMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t& most,
                                                         uint32_t& least) {
  jumar::ascendc::work_sizes(shape, typeSize, 3, most, least);
}

inline bool GetRmsNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t& most, uint32_t& least,
                                    bool /*basicBlock*/ = false) {
  jumar::ascendc::work_sizes(shape, typeSize, 2, most, least);
  return true;
}

inline void GetSumMaxMinTmpSize(uint32_t count, uint32_t typeSize, bool /*reuseSource*/, uint32_t& most,
                                uint32_t& least) {
  most = least = (count * typeSize / 256 * typeSize + 32) / 32 * 32;
}

inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC& /*platform*/, const TensorShape& shape,
                                  uint32_t typeSize, uint32_t& most, uint32_t& least) {
  jumar::ascendc::work_sizes(shape, typeSize, 1, most, least);
}

inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC& /*platform*/,
                                      const TensorShape& /*source*/, const TensorShape& target, uint32_t typeSize,
                                      bool /*reuseSource*/, uint32_t& most, uint32_t& least) {
  jumar::ascendc::work_sizes(target, typeSize, 1, most, least);
}

inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC& /*platform*/, uint32_t count,
                               uint32_t /*typeSize*/) {
  return 8 * count;
}
inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC& /*platform*/, uint32_t /*count*/,
                                 uint32_t /*typeSize*/) {
  return 0;
}

inline uint32_t GetSoftMaxMinTmpSize(const TensorShape& shape, uint32_t /*typeSize*/, bool /*reuseSource*/) {
  return 4 * (jumar::ascendc::as_matrix(shape)[1] + 72);
}

inline uint32_t GetSoftMaxMaxTmpSize(const TensorShape& shape, uint32_t typeSize, bool reuseSource) {
  return jumar::ascendc::as_matrix(shape)[0] * GetSoftMaxMinTmpSize(shape, typeSize, reuseSource);
}

template <class Tiling>
void SoftMaxTilingFunc(const TensorShape& shape, uint32_t /*typeSize*/, uint32_t /*workBytes*/, Tiling& tiling) {
  const auto [rows, length] = jumar::ascendc::as_matrix(shape);
  jumar::ascendc::assign(tiling, tiling::SoftMaxTiling{rows, length});
}

template <class Tiling>
void SoftMaxFlashV2TilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t /*statisticSize*/,
                              uint32_t workBytes, Tiling& tiling, bool /*update*/ = false,
                              bool /*basicBlock*/ = false) {
  SoftMaxTilingFunc(shape, typeSize, workBytes, tiling);
}

template <class Tiling>
void UnPadTilingFunc(const TensorShape& shape, uint32_t /*workBytes*/, uint32_t /*typeSize*/, Tiling& tiling) {
  const auto [rows, length] = jumar::ascendc::as_matrix(shape);
  jumar::ascendc::assign(tiling, tiling::UnPadTiling{rows, length});
}

// The shape is B, S, H as stored, and then H without its padding.
template <class Tiling>
void GetLayerNormNDTilingInfo(const TensorShape& shape, uint32_t /*workBytes*/, uint32_t /*typeSize*/,
                              bool /*reuseSource*/, Tiling& tiling) {
  const auto size = [&](size_t axis) { return static_cast<uint32_t>(shape.GetDim(axis)); };
  jumar::ascendc::assign(tiling, tiling::LayerNormTiling{size(0), size(1), size(2), size(shape.GetDimNum() - 1)});
}

template <class Tiling>
void GetLayerNormNDTillingInfo(const TensorShape& shape, uint32_t workBytes, uint32_t typeSize, bool reuseSource,
                               Tiling& tiling) {
  GetLayerNormNDTilingInfo(shape, workBytes, typeSize, reuseSource, tiling);
}

template <class Tiling>
bool GetRmsNormTilingInfo(const TensorShape& shape, const TensorShape& unpadded, uint32_t /*workBytes*/,
                          uint32_t /*typeSize*/, Tiling& tiling, bool /*basicBlock*/ = false) {
  const auto [rows, length] = jumar::ascendc::as_matrix(shape);
  jumar::ascendc::assign(tiling, tiling::RmsNormTiling{1, rows, length, jumar::ascendc::as_matrix(unpadded)[1]});
  return true;
}

}  // namespace AscendC
