// Reads tiles of integers and pointers as linear functions of their indices, and masks as boxes.
//
// A 32-bit index that wraps around between one element of a tile and another is not linear. An address is then that of
// the first element that is accessed, plus its strides. A mask says so in Box::exact.
#pragma once

#include <unordered_map>

#include "ir/access.h"
#include "ir/builder.h"

namespace jumar::compiler {

// Element (i0, i1, ...) is base + sum(i_k * strides[k]) + sum(term.offsets[i0, i1, ...] * term.scale).
// For pointers, strides and scales count bytes.
struct Affine {
  // A part of the sum that was computed in 32 bits, and then widened and scaled.
  struct Narrow {
    ir::Value *base, *scale;
    ir::Values strides;
  };

  ir::Value* base = nullptr;  // a scalar of the tile's element type
  ir::Values strides;         // i64 scalars
  std::vector<ir::Access::Term> terms;
  ir::Values exact;  // i1 scalars: no part of it wrapped before it was widened
  std::vector<Narrow> narrow;
};

// A mask is true where `enabled` holds, begin[k] <= i_k < end[k] on each axis, and `rest` is true.
struct Box {
  ir::Value* enabled = nullptr;  // an i1 scalar
  ir::Values begin, end;         // i64 scalars, from 0 to the extent
  ir::Value* rest = nullptr;     // optional
  ir::Values exact;              // i1 scalars: no index that it compares wraps
};

// The values that it needs are built with `builder`, so its answers hold from that point on.
class AffineAnalysis {
 public:
  explicit AffineAnalysis(ir::Builder& builder) : builder_(builder) {}

  Affine affine(ir::Value* tile);
  // The base of a tile of pointers, such that the element at `first` is exact even if element 0 wrapped around.
  ir::Value* base_for(const Affine& pointers, const ir::Values& first);
  // A null mask is true everywhere.
  Box box(ir::Value* mask, const ir::Shape& shape);

 private:
  Affine opaque(ir::Value* tile);
  Affine widened(ir::Value* tile);
  std::optional<Affine> derive(ir::Value* tile);
  Affine sum(Affine left, const Affine& right, int64_t factor);
  std::optional<Affine> product(ir::Value* tile, ir::Value* factor);
  ir::Value* stays_within(const Affine& form, const ir::Shape& shape, int64_t least, int64_t most);
  std::optional<Affine> cast(ir::Value* tile);
  std::optional<Affine> view(ir::Value* tile);
  ir::Value* same_view(const ir::Op& view, ir::Value* tile);

  std::optional<Box> derive_box(ir::Value* mask);
  Box intersection(Box left, const Box& right);
  std::optional<Box> comparison(const ir::Op& compare);
  std::optional<Box> view_of_box(const ir::Op& view);

  ir::Builder& builder_;
  std::unordered_map<const ir::Value*, Affine> known_;
  std::unordered_map<const ir::Value*, Box> known_boxes_;
  int depth_ = 0;
};

}  // namespace jumar::compiler
