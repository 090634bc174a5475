// A matrix product into float32, with the cube core's own instructions. N and K may be up to 65,535.
#include "product.h"

template <class T>
__global__ __aicore__ void mmad(GM_ADDR a, GM_ADDR b, GM_ADDR c, int64_t m, int64_t n, int64_t k) {
  TPipe pipe;
  Product<T> product(pipe);
  const Matrix<T> left{Global<T>(a), k}, right{Global<T>(b), n};
  const Matrix<float> result{Global<float>(c), n};
  const int64_t down = (m + kTileRows - 1) / kTileRows, across = (n + kTileColumns - 1) / kTileColumns;
  for (int64_t tile = GetBlockIdx(); tile < down * across; tile += GetBlockNum()) {
    const int64_t row = tile % down * kTileRows, column = tile / down * kTileColumns;
    product.Run(result.From(row, column), left.From(row, 0), right.From(0, column), false, min(kTileRows, m - row),
                min(kTileColumns, n - column), k);
  }
}
