// Memrefs: their types as the text gives them, and their values while a kernel runs.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "jumar/machine.h"

namespace jumar::hivm {

using machine::Pipe;
using machine::Space;

inline constexpr int kMaxRank = 8;
inline constexpr int64_t kDynamic = INT64_MIN;

// The type of a scalar or a memref. An index is an I64, and so is a pointer of the LLVM dialect.
struct Shape {
  Type type = Type::Other;
  bool is_tile = false;
  Space space = Space::Gm;
  std::vector<int64_t> sizes, strides;  // no strides means dense
};

// Throws CompileError for a type that the chip does not have.
Shape parse_shape(std::string_view text);

// The offset and strides count elements. An element of type Bool is one bit.
struct Tile {
  char* base = nullptr;
  int64_t offset = 0;
  Space space = Space::Gm;
  Type type = Type::Other;
  int rank = 0;
  std::array<int64_t, kMaxRank> sizes{}, strides{};

  [[nodiscard]] int64_t count() const;
  [[nodiscard]] char* start() const { return base + (type == Type::Bool ? offset >> 3 : offset * bytes_of(type)); }
  [[nodiscard]] int64_t width() const { return rank == 0 ? 1 : sizes[rank - 1]; }
  [[nodiscard]] bool is_dense() const;
  void make_dense();
  // With each axis of one element repeated to the size that it has in `other`.
  [[nodiscard]] Tile stretched_to(const Tile& other) const;
  [[nodiscard]] Tile with_swapped(int axis, int other) const;
  [[nodiscard]] Tile reversed(int axis) const;
  // Part of the last axis.
  [[nodiscard]] Tile columns(int64_t first, int64_t count, int64_t step = 1) const;
};

// Calls visit(offset, count, stride) on the runs of a tile's elements in order, as long as it can make them.
template <class Visit>
void for_each_run(const Tile& tile, const Visit& visit) {
  int outer = tile.rank;
  int64_t length = 1, stride = 1;
  for (; outer > 0; --outer) {
    if (length == 1) stride = tile.strides[outer - 1];
    if (tile.sizes[outer - 1] != 1 && tile.strides[outer - 1] != length * stride) break;
    length *= tile.sizes[outer - 1];
  }
  std::array<int64_t, kMaxRank> index{};
  for (int64_t left = tile.count(), offset = tile.offset; left > 0; left -= length) {
    visit(offset, length, length == 1 ? 1 : stride);
    for (int axis = outer - 1; axis >= 0; --axis) {
      offset += tile.strides[axis];
      if (++index[axis] < tile.sizes[axis]) break;
      offset -= tile.strides[axis] * tile.sizes[axis];
      index[axis] = 0;
    }
  }
}

// Calls visit(T{}) with the unsigned integer that is as wide as an element. A Bool gets a byte.
template <class Visit>
void by_width(Type type, const Visit& visit) {
  const int64_t bytes = bytes_of(type);
  bytes == 4 ? visit(uint32_t{}) : bytes == 2 ? visit(uint16_t{}) : bytes == 1 ? visit(uint8_t{}) : visit(uint64_t{});
}

}  // namespace jumar::hivm
