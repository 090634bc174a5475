// The Matmul object. On the chip a vector core sends each request to its cube core; here the core that asks does the
// work.
#pragma once

#include "../kernel_operator.h"

enum class CubeFormat : uint8_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class LayoutMode : uint8_t { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode : uint8_t { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class IterateOrder : uint8_t { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType : uint8_t { INNER_PRODUCT, OUTER_PRODUCT };

// A configuration chooses how the chip moves data, and never the values. So the functions that make one take anything.
struct MatmulConfig {
  bool enUnitFlag = false, enableSetBias = true, enableEnd = true, enableGetTensorC = true, enableQuantVector = true;
};

#define JUMAR_CONFIG(Name)                                     \
  template <class... Choices>                                  \
  constexpr MatmulConfig Name(const Choices&... /*choices*/) { \
    return {};                                                 \
  }
JUMAR_CONFIG(GetNormalConfig)
JUMAR_CONFIG(GetMDLConfig)
JUMAR_CONFIG(GetSpecialMDLConfig)
JUMAR_CONFIG(GetBasicConfig)
JUMAR_CONFIG(GetIBShareNormConfig)
#undef JUMAR_CONFIG
inline constexpr MatmulConfig CFG_NORM{}, CFG_MDL{}, CFG_IBSHARE_NORM{}, MM_CFG_BB{};

namespace jumar::ascendc {

// A Matmul object without its types.
class Matmul {
 public:
  struct Side {
    Type type;
    CubeFormat format;
    machine::Place place{};
    bool transposed = false;
  };

  Matmul(Side a, Side b, Side c, Side bias) : a_(a), b_(b), c_(c), bias_(bias) {}

  void Init(const TCubeTiling* tiling, AscendC::TPipe* pipe = nullptr);
  void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
  void SetOrgShape(int m, int n, int ka, int kb, int c_columns = 0);
  void SetSingleShape(int m, int n, int k);
  void SetTail(int m = -1, int n = -1, int k = -1) { SetSingleShape(m, n, k); }
  void DisableBias() { bias_.place = {}; }
  void ClearBias() { DisableBias(); }
  void SetHF32(bool enabled = false, int32_t /*rounding*/ = 0) { hf32_ = enabled; }
  void SetLocalWorkspace(const AscendC::LocalTensor<uint8_t>& /*work*/) {}
  template <class... Any>
  void SetWorkspace(const Any&... /*work*/) {}
  void SetSubBlockIdx(uint8_t /*index*/) {}
  void WaitIterateAll() {}
  void WaitIterateBatch() {}
  void WaitGetTensorC() {}
  void End() { block_ = -1; }

 protected:
  void set(Side& side, machine::Place place, bool transposed);
  bool iterate(bool accumulate, bool all_at_once);
  void take_block(machine::Place to, uint8_t atomic, bool packed);
  void compute_all(machine::Place to, uint8_t atomic, bool packed);
  void compute_batch(machine::Place to, uint32_t a_count, uint32_t b_count, int64_t a_stride, int64_t b_stride,
                     uint8_t atomic);

  Side a_, b_, c_, bias_;

 private:
  struct Block {
    int64_t row, column, rows, columns;
  };

  [[nodiscard]] Block block() const;
  [[nodiscard]] machine::Matrix result(machine::Place to, int64_t rows, int64_t columns) const;
  [[nodiscard]] machine::Matrix sums();
  void compute(const machine::Matrix& to, const Block& part, machine::Atomic atomic) const;
  void require_ready() const;
  [[nodiscard]] bool has_lost_sums() const;

  TCubeTiling tiling_;
  int64_t c_columns_ = 0;
  int64_t block_ = -1;  // the one that Iterate computed last
  char* sums_ = nullptr;
  int64_t sums_number_ = 0;
  bool is_registered_ = false, hf32_ = false, deferred_ = false;
};

inline void register_matmuls() {}

template <class Object, class... Rest>
void register_matmuls(Object& object, const TCubeTiling* tiling, Rest&&... rest) {
  object.Init(tiling);
  register_matmuls(rest...);
}

// Objects may also come without tilings, and get them from Init.
template <class... Objects, class = std::enable_if_t<(std::is_base_of_v<Matmul, Objects> && ...)>>
void register_matmuls(Matmul& /*first*/, Objects&... /*rest*/) {}

}  // namespace jumar::ascendc

namespace AscendC {

using ::CubeFormat, ::MatmulConfig, ::CFG_NORM, ::CFG_MDL, ::GetNormalConfig, ::GetMDLConfig;

template <TPosition kPosition, CubeFormat kFormat, class Element, bool kTransposed = false,
          LayoutMode kLayout = LayoutMode::NONE, bool kShared = false>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = kPosition;
  static constexpr CubeFormat format = kFormat;
  static constexpr bool isTrans = kTransposed;
  static constexpr LayoutMode layout = kLayout;
};

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM>
class MatmulImpl : public jumar::ascendc::Matmul {
  template <class Of>
  static constexpr Side kSide{jumar::type_of<typename Of::T>(), Of::format};
  using AT = typename A::T;
  using BT = typename B::T;
  using CT = typename C::T;

  static_assert(
      std::is_same_v<AT, BT> &&
          ((jumar::ascendc::kOneOf<AT, half, bfloat16_t, float> && jumar::ascendc::kOneOf<CT, AT, float>) ||
           (jumar::ascendc::kOneOf<AT, int8_t, int4b_t> && std::is_same_v<CT, int32_t>)),
      "Jumar's Matmul takes half, bfloat16_t or float into the same type or float, and int8_t or int4b_t into int32_t");

 public:
  MatmulImpl() : Matmul(kSide<A>, kSide<B>, kSide<C>, kSide<Bias>) { jumar::ascendc::uses_cube(); }

  template <template <class> class Tensor>
  void SetTensorA(const Tensor<AT>& tensor, bool transposed = false) {
    if (transposed && !A::isTrans) jumar::machine::fail("a transposed A needs ISTRANS in its MatmulType");
    set(a_, tensor.place(), transposed);
  }
  template <template <class> class Tensor>
  void SetTensorB(const Tensor<BT>& tensor, bool transposed = false) {
    if (transposed && !B::isTrans) jumar::machine::fail("a transposed B needs ISTRANS in its MatmulType");
    set(b_, tensor.place(), transposed);
  }
  template <template <class> class Tensor>
  void SetBias(const Tensor<typename Bias::T>& tensor) {
    set(bias_, tensor.place(), false);
  }

  template <bool kSync = true>
  bool Iterate(bool accumulate = false) {
    return iterate(accumulate, !kSync);
  }
  template <bool kSync = true, template <class> class Tensor>
  void GetTensorC(const Tensor<CT>& dst, uint8_t atomic = 0, bool packed = false) {
    take_block(dst.place(), atomic, packed);
  }
  template <bool kSync = true, template <class> class Tensor>
  void IterateAll(const Tensor<CT>& dst, uint8_t atomic = 0, bool packed = false, bool /*willWait*/ = false,
                  bool skip = false) {
    if (!skip) compute_all(dst.place(), atomic, packed);
  }
  template <bool kSync = true, bool kWillWait = false, template <class> class Tensor>
  void IterateBatch(const Tensor<CT>& dst, uint32_t batchA, uint32_t batchB, bool /*packed*/, uint32_t strideA = 0,
                    uint32_t strideB = 0, uint32_t /*strideC*/ = 0, bool accumulate = false, uint8_t atomic = 0) {
    if (accumulate) jumar::machine::fail("Jumar's IterateBatch does not take enPartialSum");
    static_assert(A::layout == LayoutMode::NORMAL && B::layout == LayoutMode::NORMAL,
                  "Jumar's IterateBatch takes only LayoutMode::NORMAL");
    compute_batch(dst.place(), batchA, batchB, strideA, strideB, atomic);
  }
};

template <class A, class B, class C, class Bias = C, const auto& kConfig = CFG_NORM>
using Matmul = MatmulImpl<A, B, C, Bias, kConfig>;

}  // namespace AscendC

// The name of this part of the API in earlier releases.
namespace matmul {
using namespace AscendC;
}

#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)   \
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY); \
  ::jumar::ascendc::register_matmuls(__VA_ARGS__)
#else
// The cube core serves requests inside this macro, and never gets past it.
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  ::jumar::ascendc::uses_vector();              \
  if ASCEND_IS_AIC                              \
    return;                                     \
  ::jumar::ascendc::register_matmuls(__VA_ARGS__)
#endif
