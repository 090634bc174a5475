// What the vector examples share: each block's part of the work, and copies of any length.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

struct Share {
  int64_t begin, end;
};

// This block's part of `count` items, in whole `unit`s.
__aicore__ inline Share ShareOf(int64_t count, int64_t unit = 1) {
  const int64_t each = (count + unit * GetBlockNum() - 1) / (unit * GetBlockNum()) * unit;
  return {min(GetBlockIdx() * each, count), min((GetBlockIdx() + 1) * each, count)};
}

// In UB, each row starts on a block of 32 bytes. DataCopy would drop a row's tail, so these use DataCopyPad.
template <class T>
__aicore__ inline uint32_t PitchOf(uint32_t columns) {
  return AlignUp(columns, ONE_BLK_SIZE / sizeof(T));
}

template <class T>
__aicore__ inline DataCopyExtParams RowsOf(uint32_t rows, uint32_t columns) {
  return {static_cast<uint16_t>(rows), static_cast<uint32_t>(columns * sizeof(T)), 0, 0, 0};
}

template <class T, class Queue>
__aicore__ inline LocalTensor<T> CopyIn(Queue& queue, const GlobalTensor<T>& from, uint32_t rows, uint32_t columns) {
  const LocalTensor<T> tile = queue.template AllocTensor<T>();
  DataCopyPad(tile, from, RowsOf<T>(rows, columns), {});
  queue.EnQue(tile);
  return queue.template DeQue<T>();
}

template <class T, class Queue>
__aicore__ inline void CopyOut(const GlobalTensor<T>& to, Queue& queue, LocalTensor<T> tile, uint32_t rows,
                               uint32_t columns) {
  queue.EnQue(tile);
  tile = queue.template DeQue<T>();
  DataCopyPad(to, tile, RowsOf<T>(rows, columns));
  queue.FreeTensor(tile);
}

template <class T>
__aicore__ inline GlobalTensor<T> Global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

// One row of floats, whose elements are first multiplied by `scale`. `work` has 2 KiB.
__aicore__ inline void SoftmaxRow(const LocalTensor<float>& y, const LocalTensor<float>& x,
                                  const LocalTensor<float>& work, int32_t columns, float scale = 1) {
  ReduceMax(work, x, work, columns);
  Adds(y, x, -work.GetValue(0), columns);
  if (scale != 1) Muls(y, y, scale, columns);
  Exp(y, y, columns);
  ReduceSum(work, y, work, columns);
  Muls(y, y, 1 / work.GetValue(0), columns);
}
