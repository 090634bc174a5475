// Softmax over rows of up to 12,000 floats.
#include "tiles.h"

constexpr uint32_t kTile = 4096;

extern "C" __global__ __aicore__ void softmax(GM_ADDR x, GM_ADDR y, int64_t rows, int32_t columns) {
  const uint32_t pitch = PitchOf<float>(columns);
  const int64_t together = max(kTile / pitch, 1);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  TBuf<TPosition::VECCALC> work;
  pipe.InitBuffer(in, 2, together * pitch * sizeof(float));
  pipe.InitBuffer(out, 2, together * pitch * sizeof(float));
  pipe.InitBuffer(work, 2048);
  const GlobalTensor<float> xGm = Global<float>(x), yGm = Global<float>(y);

  const Share share = ShareOf(rows);
  for (int64_t first = share.begin; first < share.end; first += together) {
    const uint32_t count = min(together, share.end - first);
    LocalTensor<float> values = CopyIn(in, xGm[first * columns], count, columns);
    const LocalTensor<float> result = out.AllocTensor<float>();
    for (uint32_t row = 0; row < count; ++row)
      SoftmaxRow(result[row * pitch], values[row * pitch], work.Get<float>(), columns);
    in.FreeTensor(values);
    CopyOut(yGm[first * columns], out, result, count, columns);
  }
}
