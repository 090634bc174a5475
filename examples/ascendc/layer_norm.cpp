// Layer norm over rows of up to 8,000 floats.
#include "tiles.h"

constexpr uint32_t kTile = 4096;

extern "C" __global__ __aicore__ void layer_norm(GM_ADDR x, GM_ADDR weight, GM_ADDR bias, GM_ADDR y, int64_t rows,
                                                 int32_t columns, float epsilon) {
  const uint32_t pitch = PitchOf<float>(columns);
  const int64_t together = max(kTile / pitch, 1);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in, parameters;
  TQue<TPosition::VECOUT, 1> out;
  TBuf<TPosition::VECCALC> work;
  pipe.InitBuffer(in, 2, together * pitch * sizeof(float));
  pipe.InitBuffer(out, 2, together * pitch * sizeof(float));
  pipe.InitBuffer(parameters, 2, pitch * sizeof(float));
  pipe.InitBuffer(work, 1024);
  const GlobalTensor<float> xGm = Global<float>(x), yGm = Global<float>(y);
  LocalTensor<float> gamma = CopyIn(parameters, Global<float>(weight), 1, columns);
  LocalTensor<float> beta = CopyIn(parameters, Global<float>(bias), 1, columns);
  const LocalTensor<float> sum = work.Get<float>();

  const Share share = ShareOf(rows);
  for (int64_t first = share.begin; first < share.end; first += together) {
    const uint32_t count = min(together, share.end - first);
    LocalTensor<float> values = CopyIn(in, xGm[first * columns], count, columns);
    const LocalTensor<float> result = out.AllocTensor<float>();
    for (uint32_t row = 0; row < count; ++row) {
      const LocalTensor<float> a = values[row * pitch], b = result[row * pitch];
      ReduceSum(sum, a, sum, columns);
      Adds(b, a, -sum.GetValue(0) / static_cast<float>(columns), columns);
      Mul(a, b, b, columns);
      ReduceSum(sum, a, sum, columns);
      Muls(b, b, 1 / sqrt(sum.GetValue(0) / static_cast<float>(columns) + epsilon), columns);
      FusedMulAdd(b, gamma, beta, columns);
    }
    in.FreeTensor(values);
    CopyOut(yGm[first * columns], out, result, count, columns);
  }
  parameters.FreeTensor(gamma);
  parameters.FreeTensor(beta);
}
