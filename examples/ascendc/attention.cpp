// softmax(Q K^T * scale) V in float32, on cube and vector cores together. Heads are up to 256 wide and 12,000 long.
// For each tile of queries, the cube core writes scores to its block's part of `scores`. Its two vector cores turn half
// of the rows each into weights, and the cube core multiplies those by V.
#include "product.h"

constexpr uint16_t kScoresReady = 0, kWeightsReady = 1;

// Calls work(head, first, rows) for each of this block's tiles.
template <class Work>
__aicore__ inline void ForEachTile(int64_t heads, int64_t length, const Work& work) {
  const int64_t perHead = (length + kTileRows - 1) / kTileRows;
  for (int64_t tile = GetBlockIdx() / GetSubBlockNum(); tile < heads * perHead; tile += GetBlockNum()) {
    const int64_t first = tile % perHead * kTileRows;
    work(tile / perHead, first, min(kTileRows, length - first));
  }
}

extern "C" __global__ __aicore__ void attention(GM_ADDR q, GM_ADDR k, GM_ADDR v, GM_ADDR out, GM_ADDR scores,
                                                int64_t heads, int64_t length, int64_t width, float scale) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
  TPipe pipe;
  const auto own = Matrix<float>{Global<float>(scores), length}.From(GetBlockIdx() / GetSubBlockNum() * kTileRows, 0);

  if ASCEND_IS_AIC {
    Product<float> product(pipe);
    ForEachTile(heads, length, [&](int64_t head, int64_t first, int64_t rows) {
      const auto of = [&](GM_ADDR tensor, int64_t row) {
        return Matrix<float>{Global<float>(tensor), width}.From(head * length + row, 0);
      };
      for (int64_t key = 0; key < length; key += kTileColumns) {
        product.Run(own.From(0, key), of(q, first), of(k, key), true, rows, min(kTileColumns, length - key), width);
      }
      CrossCoreSetFlag<2, PIPE_FIX>(kScoresReady);
      CrossCoreWaitFlag(kWeightsReady);
      product.Run(of(out, first), own, of(v, 0), false, rows, width, length);
    });
  }

  if ASCEND_IS_AIV {
    TQue<TPosition::VECIN, 1> in;
    TQue<TPosition::VECOUT, 1> weights;
    TBuf<TPosition::VECCALC> work;
    pipe.InitBuffer(in, 2, length * sizeof(float));
    pipe.InitBuffer(weights, 2, length * sizeof(float));
    pipe.InitBuffer(work, 2048);
    ForEachTile(heads, length, [&](int64_t /*head*/, int64_t /*first*/, int64_t rows) {
      CrossCoreWaitFlag(kScoresReady);
      for (int64_t row = rows * GetSubBlockIdx() / 2; row < rows * (GetSubBlockIdx() + 1) / 2; ++row) {
        LocalTensor<float> values = CopyIn(in, own.From(row, 0).data, 1, length);
        const LocalTensor<float> result = weights.AllocTensor<float>();
        SoftmaxRow(result, values, work.Get<float>(), length, scale);
        in.FreeTensor(values);
        CopyOut(own.From(row, 0).data, weights, result, 1, length);
      }
      CrossCoreSetFlag<2, PIPE_MTE3>(kWeightsReady);
    });
  }
}
