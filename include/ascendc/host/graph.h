// Types, formats and shapes, as an operator's host code sees them.
#pragma once

// The vendor's headers bring these in, and host code relies on that.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "../library_tiling.h"

// NOLINTBEGIN(performance-enum-size): host code converts these to and from 32-bit integers
namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xffffffff, GRAPH_PARAM_INVALID = 50331649;

// clang-format off
enum DataType {
  DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64, DT_UINT64, DT_DOUBLE,
  DT_BOOL, DT_STRING, DT_COMPLEX64 = 16, DT_COMPLEX128, DT_BF16 = 27, DT_UNDEFINED, DT_INT4,
};

enum Format {
  FORMAT_NCHW, FORMAT_NHWC, FORMAT_ND, FORMAT_NC1HWC0, FORMAT_FRACTAL_Z, FORMAT_HWCN = 16, FORMAT_NDHWC = 27,
  FORMAT_FRACTAL_NZ = 29, FORMAT_NCDHW, FORMAT_NCL = 47,
};
// clang-format on

// -1 for a type of no fixed size.
int GetSizeByDataType(DataType type);

class Shape {
 public:
  Shape() = default;
  explicit Shape(std::vector<int64_t> dims) : dims_(std::move(dims)) {}

  [[nodiscard]] size_t GetDimNum() const { return dims_.size(); }
  [[nodiscard]] int64_t GetDim(size_t axis) const { return axis < dims_.size() ? dims_[axis] : 0; }
  [[nodiscard]] std::vector<int64_t> GetDims() const { return dims_; }
  [[nodiscard]] int64_t GetShapeSize() const;

 private:
  std::vector<int64_t> dims_;
};

class Operator {};

class AscendString {
 public:
  AscendString(const char* text = "") : text_(text) {}
  [[nodiscard]] const char* GetString() const { return text_.c_str(); }

 private:
  std::string text_;
};

}  // namespace ge
// NOLINTEND(performance-enum-size)

namespace gert {

struct Shape {
  static constexpr size_t kMaxDimNum = 25;
  static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

  Shape() = default;
  Shape(const std::initializer_list<int64_t>& dims) {
    for (const int64_t size : dims) AppendDim(size);
  }

  [[nodiscard]] size_t GetDimNum() const { return rank_; }
  void SetDimNum(size_t rank) { rank_ = std::min(rank, kMaxDimNum); }
  [[nodiscard]] int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims_[axis] : kInvalidDimValue; }
  void SetDim(size_t axis, int64_t size);
  Shape& AppendDim(int64_t size) {
    SetDim(rank_, size);
    return *this;
  }
  [[nodiscard]] int64_t GetShapeSize() const;
  [[nodiscard]] bool IsScalar() const { return rank_ == 0; }
  void SetScalar() { rank_ = 0; }
  const int64_t& operator[](size_t axis) const { return dims_[axis]; }
  int64_t& operator[](size_t axis) { return dims_[axis]; }
  bool operator==(const Shape& other) const {
    return std::equal(dims_, dims_ + rank_, other.dims_, other.dims_ + other.rank_);
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  size_t rank_ = 0;
  int64_t dims_[kMaxDimNum] = {};  // NOLINT(modernize-avoid-c-arrays)
};

// Tensors are dense here, so the two shapes are one.
struct StorageShape {
  [[nodiscard]] const Shape& GetOriginShape() const { return shape_; }
  [[nodiscard]] const Shape& GetStorageShape() const { return shape_; }
  Shape& MutableOriginShape() { return shape_; }
  Shape& MutableStorageShape() { return shape_; }

 private:
  Shape shape_;
};

class CompileTimeTensorDesc {
 public:
  [[nodiscard]] ge::DataType GetDataType() const { return type; }
  [[nodiscard]] ge::Format GetStorageFormat() const { return ge::FORMAT_ND; }
  [[nodiscard]] ge::Format GetOriginFormat() const { return ge::FORMAT_ND; }

  ge::DataType type = ge::DT_UNDEFINED;
};

class Tensor : public CompileTimeTensorDesc {
 public:
  [[nodiscard]] const StorageShape& GetShape() const { return shape; }
  [[nodiscard]] const Shape& GetOriginShape() const { return shape.GetOriginShape(); }
  [[nodiscard]] const Shape& GetStorageShape() const { return shape.GetStorageShape(); }
  [[nodiscard]] int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
  [[nodiscard]] size_t GetSize() const { return GetShapeSize() * ge::GetSizeByDataType(type); }
  // Null unless the input is declared with ValueDepend.
  template <class T>
  [[nodiscard]] const T* GetData() const {
    return static_cast<const T*>(values);
  }

  StorageShape shape;
  const void* values = nullptr;
};

}  // namespace gert

namespace AscendC {
using TensorShape = ge::Shape;
}

// The part of the bounds-checked C library that the vendor's headers declare.
constexpr int EOK = 0;

inline int memcpy_s(void* to, size_t room, const void* from, size_t bytes) {
  if (to == nullptr || from == nullptr || bytes > room) return -1;
  std::memcpy(to, from, bytes);
  return EOK;
}

inline int memset_s(void* to, size_t room, int value, size_t bytes) {
  if (to == nullptr || bytes > room) return -1;
  std::memset(to, value, bytes);
  return EOK;
}
