// Positions in a tile, as a nest's loops produce them, and the memory that they stand for.
#pragma once

#include "compiler/host/lanes.h"
#include "ir/type.h"

namespace jumar::host {

// A range of one axis, as i64 scalars.
struct Range {
  Val begin, end;
};

// Lane k is at `at + k * step` on one axis. `at` is an i64 scalar, or for irregular positions an i32 vector.
struct Coordinate {
  Val at;
  int64_t step = 0;
  Range loop;  // the range that `at` runs over, if it is a nest's own counter

  // Every lane's position, as an i32 vector or, if they are equal, a scalar.
  [[nodiscard]] Val spelled_out(int lanes) const;
};

struct Index {
  std::vector<Coordinate> axes;
  int lanes = 1;
  bool unchecked = false;  // it comes from the program's own offsets, so may be outside the tile
  bool whole = false;      // every lane is known to be inside the box of each access in the nest
};

using VectorStep = std::function<Vals(const Index&, const Vals& carried)>;

// A tile's place in memory: element (i0, i1, ...) is at base + sum(i_k * strides[k]), if it is inside the box.
struct Window {
  Val base;
  Vals strides;  // bytes
  std::vector<Range> box;
};

std::vector<Range> whole_box(LlvmBuilder& builder, const ir::Shape& shape);
Window dense_window(const Val& base, const ir::Type& type);

// For a nest's own index.
Guard guard_of(LlvmBuilder& builder, const std::vector<Range>& box, const Index& index);
// The address of the start of the row that `index` is in.
Val row_of(const Window& window, const Index& index);
Lanes lanes_at(const Window& window, const Index& index);

// The row-major position of `index` in a tile of that shape.
Coordinate flattened(LlvmBuilder& builder, const Index& index, const ir::Shape& shape);
// The same elements' index in a tile of the same size and another shape.
Index reshaped(LlvmBuilder& builder, const Index& index, const ir::Shape& from, const ir::Shape& to);

// Loops over every axis but `inner`. In the index that `body` gets, that axis is left for for_each_vector() to set.
void for_each_row(LlvmBuilder& builder, const std::vector<Range>& box, int inner,
                  const std::function<void(Index)>& body);
// Loops along axis `inner` of a row, carrying values. With no such axis (-1), it runs `body` once.
Vals for_each_vector(LlvmBuilder& builder, Index row, int inner, int lanes, const Vals& initial,
                     const VectorStep& body);

}  // namespace jumar::host
