// One tile of a matrix product on a cube core: global memory, L1, L0A and L0B, L0C, and back.
#pragma once

#include "tiles.h"

constexpr int64_t kTileRows = 128, kTileColumns = 256;

// A matrix in rows.
template <class T>
struct Matrix {
  GlobalTensor<T> data;
  int64_t pitch;

  __aicore__ Matrix From(int64_t row, int64_t column) const { return {data[row * pitch + column], pitch}; }
};

template <class T>
class Product {
 public:
  __aicore__ explicit Product(TPipe& pipe) {
    pipe.InitBuffer(a1_, 2, kTileRows * kDepth * sizeof(T));
    pipe.InitBuffer(b1_, 2, kTileColumns * kDepth * sizeof(T));
    pipe.InitBuffer(a2_, 2, kTileRows * kDepth * sizeof(T));
    pipe.InitBuffer(b2_, 1, kTileColumns * kDepth * sizeof(T));
    pipe.InitBuffer(sums_, 1, kTileRows * kTileColumns * sizeof(float));
  }

  // c = a * b, or with `transposed`, a times the transpose of b.
  __aicore__ void Run(const Matrix<float>& c, const Matrix<T>& a, const Matrix<T>& b, bool transposed, uint16_t m,
                      uint16_t n, int64_t k) {
    LocalTensor<float> sums = sums_.template AllocTensor<float>();
    // With one row, Mmad would read A as a plain vector.
    const uint16_t rows = max(m, 2);
    for (int64_t front = 0; front < k; front += kDepth) {
      const uint16_t depth = min(kDepth, k - front);
      LocalTensor<T> left = LoadLeft(a.From(0, front), m, depth);
      LocalTensor<T> right =
          transposed ? LoadRightTransposed(b.From(0, front), n, depth) : LoadRight(b.From(front, 0), n, depth);
      Mmad(sums, left, right, {rows, n, depth, 0, false, front == 0});
      PipeBarrier<PIPE_M>();
      a2_.FreeTensor(left);
      b2_.FreeTensor(right);
    }
    sums_.EnQue(sums);
    sums = sums_.template DeQue<float>();
    Fixpipe(c.data, sums, {n, m, static_cast<uint16_t>(AlignUp(m, 16)), static_cast<uint32_t>(c.pitch), false});
    sums_.FreeTensor(sums);
  }

 private:
  static constexpr int64_t kDepth = 256 / sizeof(T);
  static constexpr uint32_t kWidth = ONE_BLK_SIZE / sizeof(T);  // of a fractal, which has 16 rows

  // Into L1, in strips of `height` rows. A strip's fractals go down, then across.
  template <class Queue>
  __aicore__ static LocalTensor<T> Stage(Queue& queue, const Matrix<T>& matrix, uint16_t rows, uint16_t columns,
                                         uint16_t height, uint32_t width) {
    const LocalTensor<T> staged = queue.template AllocTensor<T>();
    for (uint32_t top = 0; top < rows; top += height) {
      const uint16_t count = min(height, rows - top);
      DataCopy(staged[top * width], matrix.From(top, 0).data,
               Nd2NzParams{1, count, columns, 0, static_cast<uint16_t>(matrix.pitch), height, 1, 0});
    }
    queue.EnQue(staged);
    return queue.template DeQue<T>();
  }

  // Lets `load` fill a buffer of L0 from one of L1.
  template <class Source, class Target, class Load>
  __aicore__ static LocalTensor<T> Pass(Source& source, LocalTensor<T> staged, Target& target, const Load& load) {
    const LocalTensor<T> loaded = target.template AllocTensor<T>();
    load(loaded, staged);
    source.FreeTensor(staged);
    target.EnQue(loaded);
    return target.template DeQue<T>();
  }

  __aicore__ static LoadData2DParams InOrder(uint32_t elements) {
    return {0, static_cast<uint8_t>(elements / kWidth / 16), 1, 0, 0, false, 0};
  }

  __aicore__ LocalTensor<T> LoadLeft(const Matrix<T>& a, uint16_t m, uint16_t depth) {
    const uint32_t width = AlignUp(depth, kWidth);
    return Pass(a1_, Stage(a1_, a, m, depth, 16, width), a2_,
                [&](auto& to, auto& from) { LoadData(to, from, InOrder(AlignUp(m, 16) * width)); });
  }

  __aicore__ LocalTensor<T> LoadRightTransposed(const Matrix<T>& b, uint16_t n, uint16_t depth) {
    const uint32_t width = AlignUp(depth, kWidth), height = AlignUp(n, 16);
    return Pass(b1_, Stage(b1_, b, n, depth, height, width), b2_,
                [&](auto& to, auto& from) { LoadData(to, from, InOrder(height * width)); });
  }

  __aicore__ LocalTensor<T> LoadRight(const Matrix<T>& b, uint16_t n, uint16_t depth) {
    const uint32_t width = AlignUp(n, 16);
    const uint8_t squares = width / 16;
    return Pass(b1_, Stage(b1_, b, depth, n, 16, width), b2_, [&](auto& to, auto& from) {
      for (uint32_t top = 0; top < depth; top += 16) {
        LoadDataWithTranspose(to[top * width], from[top * width],
                              {0, squares, 1, 0, static_cast<uint16_t>(squares - 1)});
      }
    });
  }

  TQue<TPosition::A1, 1> a1_;
  TQue<TPosition::B1, 1> b1_;
  TQue<TPosition::A2, 1> a2_;
  TQue<TPosition::B2, 1> b2_;
  TQue<TPosition::CO1, 1> sums_;
};
