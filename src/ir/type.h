#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/elem.h"

namespace jumar::ir {

using Shape = std::vector<int64_t>;

inline int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

inline Shape without_unit_axes(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// The last axis longer than 1, along which elements are adjacent; -1 if there is none.
inline int innermost_axis(const Shape& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

// In elements, for row-major storage.
inline Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

// A scalar (no shape) or a tile.
struct Type {
  Elem elem = Elem::I32;
  Shape shape;
  Elem pointee = Elem::I8;

  [[nodiscard]] bool is_tile() const { return !shape.empty(); }
  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] int64_t count() const { return element_count(shape); }
  [[nodiscard]] int64_t bytes() const { return count() * byte_size(elem); }
  [[nodiscard]] Type with(Elem other) const { return {other, shape}; }
  [[nodiscard]] Type shaped(Shape other) const { return {elem, std::move(other), pointee}; }
  [[nodiscard]] Type scalar() const { return shaped({}); }
  bool operator==(const Type&) const = default;
};

}  // namespace jumar::ir
