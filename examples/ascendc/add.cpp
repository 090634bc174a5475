// z = x + y, double-buffered.
#include "tiles.h"

constexpr int64_t kTileBytes = 16384;

template <class T>
__aicore__ inline void AddTensors(GM_ADDR x, GM_ADDR y, GM_ADDR z, int64_t length) {
  constexpr int64_t kTile = kTileBytes / sizeof(T);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> xQueue, yQueue;
  TQue<TPosition::VECOUT, 1> zQueue;
  pipe.InitBuffer(xQueue, 2, kTileBytes);
  pipe.InitBuffer(yQueue, 2, kTileBytes);
  pipe.InitBuffer(zQueue, 2, kTileBytes);
  const GlobalTensor<T> xGm = Global<T>(x), yGm = Global<T>(y), zGm = Global<T>(z);

  const Share share = ShareOf(length, 512 / sizeof(T));
  for (int64_t at = share.begin; at < share.end; at += kTile) {
    const int32_t count = min(kTile, share.end - at);
    LocalTensor<T> a = CopyIn(xQueue, xGm[at], 1, count), b = CopyIn(yQueue, yGm[at], 1, count);
    const LocalTensor<T> sum = zQueue.AllocTensor<T>();
    Add(sum, a, b, count);
    xQueue.FreeTensor(a);
    yQueue.FreeTensor(b);
    CopyOut(zGm[at], zQueue, sum, 1, count);
  }
}

extern "C" __global__ __aicore__ void add_float32(GM_ADDR x, GM_ADDR y, GM_ADDR z, int64_t length) {
  AddTensors<float>(x, y, z, length);
}

extern "C" __global__ __aicore__ void add_float16(GM_ADDR x, GM_ADDR y, GM_ADDR z, int64_t length) {
  AddTensors<half>(x, y, z, length);
}
