// Tilings for the Matmul object. They are valid for the chip, but are not the ones that the vendor's library would
// choose.
#pragma once

#include "platform.h"
#include "tiling_data.h"

namespace matmul_tiling {

enum class TPosition : uint8_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  TSCM
};
enum class CubeFormat : uint8_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class MatrixTraverse : uint8_t { NOSET, FIRSTM, FIRSTN };
// clang-format off
enum class DataType : uint8_t {
  DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64, DT_BF16 = 27,
  DT_BFLOAT16 = DT_BF16, DT_INT4 = 29,
};
// clang-format on

// For one core. Each setter returns 0.
class MatmulApiTiling {
 public:
  MatmulApiTiling() = default;
  explicit MatmulApiTiling(const platform_ascendc::PlatformAscendC& /*platform*/) {}

  int32_t SetAType(TPosition /*position*/, CubeFormat /*format*/, DataType type, bool /*transposed*/ = false) {
    return type_ = type, 0;
  }
  int32_t SetBType(TPosition /*position*/, CubeFormat /*format*/, DataType /*type*/, bool /*transposed*/ = false) {
    return 0;
  }
  int32_t SetCType(TPosition /*position*/, CubeFormat /*format*/, DataType /*type*/) { return 0; }
  int32_t SetBiasType(TPosition /*position*/, CubeFormat /*format*/, DataType /*type*/) { return 0; }
  int32_t SetShape(int32_t m, int32_t n, int32_t k) { return shape_ = {m, n, k}, 0; }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) { return whole_ = {m, n, ka, kb}, 0; }
  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) { return base_ = {m, n, k}, 0; }
  int32_t EnableBias(bool enabled = false) { return has_bias_ = enabled, 0; }
  int32_t SetBias(bool enabled = false) { return EnableBias(enabled); }
  int32_t SetTraverse(MatrixTraverse order) { return order_ = order, 0; }
  int32_t SetBatchNum(int32_t count) { return batch_ = count, 0; }
  int32_t SetBatchInfoForNormal(int32_t a, int32_t b, int32_t /*m*/, int32_t /*n*/, int32_t /*k*/) {
    return SetBatchNum(std::max(a, b));
  }
  int32_t SetBufferSpace(int32_t /*l1*/ = -1, int32_t /*l0c*/ = -1, int32_t /*ub*/ = -1, int32_t /*bias*/ = -1) {
    return 0;
  }
  int32_t SetDoubleBuffer(bool /*a*/, bool /*b*/, bool /*c*/, bool /*bias*/, bool /*toNz*/ = true,
                          bool /*toNd*/ = true) {
    return 0;
  }
  template <class... Choices>
  void SetMatmulConfigParams(const Choices&... /*choices*/) {}

  // -1 if the shape is missing, or the fixed split does not fit the chip.
  template <class Tiling>
  int64_t GetTiling(Tiling& tiling) {
    if (!plan()) return -1;
    jumar::ascendc::assign(tiling, plan_);
    return 0;
  }
  [[nodiscard]] int32_t GetBaseM() const { return plan_.baseM; }
  [[nodiscard]] int32_t GetBaseN() const { return plan_.baseN; }
  [[nodiscard]] int32_t GetBaseK() const { return plan_.baseK; }

 protected:
  AscendC::tiling::TCubeTiling plan_;
  int32_t cores_ = 1;
  std::array<int32_t, 3> single_{-1, -1, -1}, alignment_{16, 16, 16};

 private:
  bool plan();
  void split_among_cores();

  DataType type_ = DataType::DT_FLOAT16;
  std::array<int32_t, 3> shape_{-1, -1, -1}, base_{-1, -1, -1};
  std::array<int32_t, 4> whole_{-1, -1, -1, -1};
  MatrixTraverse order_ = MatrixTraverse::NOSET;
  int32_t batch_ = 0;
  bool has_bias_ = false;
};

// Splits M and N among cores, and never K.
class MultiCoreMatmulTiling : public MatmulApiTiling {
 public:
  using MatmulApiTiling::MatmulApiTiling;

  int32_t SetDim(int32_t cores) { return cores_ = cores, 0; }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) { return single_ = {m, n, k}, 0; }
  int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return alignment_ = {m, n, k}, 0; }
  void EnableMultiCoreSplitK(bool /*allowed*/) {}
  int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const;
  int32_t GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const;
};

using BatchMatmulTiling = MultiCoreMatmulTiling;

}  // namespace matmul_tiling
