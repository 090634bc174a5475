// Ascend C through the C++ interface alone, so that the sanitizers see the machine.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <span>

#include "ascendc/host.h"
#include "ascendc/matmul.h"
#include "runtime/arena.h"
#include "support/error.h"

namespace {

using namespace AscendC;
using jumar::machine::Task;

template <class Body>
void run(const Body& body, int64_t blocks = 1, Task task = {}) {
  const auto enter = [](const void* closure) { (*static_cast<const Body*>(closure))(); };
  jumar::machine::run(
      {.kernel = "test", .entry = enter, .arguments = &body, .blocks = blocks, .task = task, .threads = 1});
}

class Floats {
 public:
  explicit Floats(size_t count) : values(static_cast<float*>(jumar::arena::allocate(4 * count, 0)), count) {
    std::iota(values.begin(), values.end(), 0.0F);
  }
  Floats(const Floats&) = delete;
  ~Floats() { jumar::arena::release(values.data()); }

  [[nodiscard]] GlobalTensor<float> global() const {
    GlobalTensor<float> tensor;
    tensor.SetGlobalBuffer(values.data());
    return tensor;
  }

  std::span<float> values;
};

TEST(Machine, VectorInstructionsReachTheEndOfUb) {
  const Floats out(3);
  run([&] {
    constexpr uint32_t kCount = 1001;
    const LocalTensor<float> x(TPosition::VECCALC, 0, kCount), last(TPosition::VECCALC, TOTAL_UB_SIZE - 4032, kCount);
    const LocalTensor<half> narrow(TPosition::VECCALC, 8192, kCount);
    const LocalTensor<uint8_t> bits(TPosition::VECCALC, 16384, 128);
    CreateVecIndex(x, -500.0F, kCount);
    Cast(narrow, x, RoundMode::CAST_ROUND, kCount);
    Abs(narrow, narrow, kCount);
    Cast(last, narrow, RoundMode::CAST_NONE, kCount);
    CompareScalar(bits, x, 0.0F, CMPMODE::LT, 1024);
    Select(last, bits, last, 0.0F, SELMODE::VSEL_TENSOR_SCALAR_MODE, kCount);
    ReduceSum(x, last, x, kCount);
    Mul(x[8], last, last, 3, 1, {2, 0, 0, 8, 8, 8});
    ReduceMax(x[2], last, x, kCount, true);
    x(1) = x(9);
    DataCopyPad(out.global(), x, DataCopyExtParams{1, 12, 0, 0, 0});
  });
  EXPECT_EQ(out.values[0], 500 * 501 / 2);
  EXPECT_EQ(out.values[1], 499 * 499);
  EXPECT_EQ(out.values[2], 500);
}

TEST(Machine, MatmulTakesItsTilingFromTheHost) {
  constexpr int kM = 250, kN = 70, kK = 131;
  const Floats a(size_t{kM} * kK), b(size_t{kK} * kN), c(size_t{kM} * kN);
  for (size_t k = 0; k < b.values.size(); ++k) b.values[k] = k / kN == k % kN ? 1 : 0;
  matmul_tiling::MatmulApiTiling planner;
  planner.SetShape(kM, kN, kK);
  optiling::TCubeTiling on_host;
  ASSERT_EQ(planner.GetTiling(on_host), 0);
  TCubeTiling tiling;
  on_host.SaveToBuffer(&tiling, sizeof tiling);
  run([&] {
    using Dense = MatmulType<TPosition::GM, CubeFormat::ND, float>;
    Matmul<Dense, Dense, Dense> product;
    product.Init(&tiling);
    product.SetTensorA(a.global());
    product.SetTensorB(b.global());
    while (product.Iterate()) product.GetTensorC(c.global());
  });
  for (size_t k = 0; k < c.values.size(); ++k) ASSERT_EQ(c.values[k], a.values[k / kN * kK + k % kN]);
}

TEST(Machine, CoresWaitForEachOther) {
  const Floats sums(5);
  const auto kernel = [&] {
    const int64_t block = GetBlockIdx() / GetSubBlockNum();
    if ASCEND_IS_AIC {
      CrossCoreWaitFlag(1);
      sums.values[block] *= 10;
    } else {
      SyncAll();
      sums.values[block] += 1;
      CrossCoreSetFlag<2, PIPE_MTE3>(1);
    }
  };
  run(kernel, 5, {1, 2});
  EXPECT_EQ(std::vector(sums.values.begin(), sums.values.end()), (std::vector<float>{20, 30, 40, 50, 60}));
}

TEST(Machine, AFailedLaunchLeaksNothing) {
  EXPECT_THROW(run([] { SyncAll(); }, 49), jumar::KernelError);
  EXPECT_THROW(run([] { jumar::machine::claim(jumar::machine::Space::L0A, 0, 1 << 20); }), jumar::KernelError);
}

}  // namespace
