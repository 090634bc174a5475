// c = a * b through the Matmul object. Each vector core asks for one part of c.
#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

template <class T>
using Dense = MatmulType<TPosition::GM, CubeFormat::ND, T>;

extern "C" __global__ __aicore__ void matmul_custom(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR /*workspace*/,
                                                    GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  const TCubeTiling& plan = data.cube;
  TPipe pipe;
  Matmul<Dense<DTYPE_A>, Dense<DTYPE_B>, Dense<DTYPE_C>> product;
  REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &plan);
  if (GetBlockIdx() >= plan.usedCoreNum) return;

  const int64_t down = CeilDivision(plan.M, plan.singleCoreM);
  const int64_t row = GetBlockIdx() % down * plan.singleCoreM, column = GetBlockIdx() / down * plan.singleCoreN;
  GlobalTensor<DTYPE_A> left, right, result;
  left.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_A*>(a) + row * plan.Ka);
  right.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_B*>(b) + column);
  result.SetGlobalBuffer(reinterpret_cast<__gm__ DTYPE_C*>(c) + row * plan.N + column);
  product.SetTensorA(left);
  product.SetTensorB(right);
  product.SetTail(min(plan.singleCoreM, plan.M - row), min(plan.singleCoreN, plan.N - column));
  product.IterateAll(result);
  product.End();
}
