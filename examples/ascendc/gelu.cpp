// y = x / 2 * (1 + erf(x / sqrt 2)), in float32.
#include "tiles.h"

constexpr int64_t kTile = 4096;

extern "C" __global__ __aicore__ void gelu(GM_ADDR x, GM_ADDR y, int64_t length) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  TBuf<TPosition::VECCALC> spare;
  pipe.InitBuffer(in, 2, kTile * sizeof(float));
  pipe.InitBuffer(out, 2, kTile * sizeof(float));
  pipe.InitBuffer(spare, kTile * sizeof(float));
  const GlobalTensor<float> xGm = Global<float>(x), yGm = Global<float>(y);
  const LocalTensor<float> scaled = spare.Get<float>();

  const Share share = ShareOf(length, 128);
  for (int64_t at = share.begin; at < share.end; at += kTile) {
    const int32_t count = min(kTile, share.end - at);
    LocalTensor<float> values = CopyIn(in, xGm[at], 1, count);
    const LocalTensor<float> result = out.AllocTensor<float>();
    Muls(scaled, values, 0.70710678F, count);
    Erf(result, scaled, count);
    Muls(scaled, values, 0.5F, count);
    FusedMulAdd(result, scaled, scaled, count);
    in.FreeTensor(values);
    CopyOut(yGm[at], out, result, 1, count);
  }
}
