// What an operator's tiling and inference functions are given.
#pragma once

#include <array>

#include "graph.h"

namespace fe {
class PlatFormInfos {};
}  // namespace fe

namespace gert {

class ContinuousVector {
 public:
  [[nodiscard]] size_t GetSize() const { return count; }
  [[nodiscard]] const void* GetData() const { return bytes.data(); }

  size_t count = 0;
  std::vector<char> bytes;
};

template <class T>
class TypedContinuousVector : public ContinuousVector {
 public:
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  [[nodiscard]] const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
};

// By position. An Int is 8 bytes, a Float 4 and a Bool 1.
class RuntimeAttrs {
 public:
  template <class T>
  [[nodiscard]] const T* GetAttrPointer(size_t index) const {
    if (index >= values.size()) return nullptr;
    if constexpr (std::is_base_of_v<ContinuousVector, T>) return static_cast<const T*>(&values[index]);
    return static_cast<const T*>(values[index].GetData());
  }
  [[nodiscard]] const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  [[nodiscard]] const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  [[nodiscard]] const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  [[nodiscard]] const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
  [[nodiscard]] auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
  [[nodiscard]] auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
  [[nodiscard]] size_t GetAttrNum() const { return values.size(); }

  std::vector<ContinuousVector> values;
};

class TilingData {
 public:
  [[nodiscard]] size_t GetCapacity() const { return bytes_.size(); }
  [[nodiscard]] size_t GetDataSize() const { return size_; }
  void SetDataSize(size_t size) { size_ = size; }
  void* GetData() { return bytes_.data(); }

 private:
  std::vector<char> bytes_ = std::vector<char>(32 << 10);
  size_t size_ = 0;
};

}  // namespace gert

namespace jumar::ascendc {

// One call of an operator: what its host code reads and what it decides.
struct OperatorCall {
  std::string name;
  std::vector<gert::Tensor> inputs, outputs;  // an absent one has no type
  gert::RuntimeAttrs attributes;
  gert::TilingData tiling;
  std::array<size_t, 16> workspaces{};
  size_t workspace_count = 0;
  uint32_t blocks = 0;
  uint64_t tiling_key = 0;
  bool clears_outputs = false;
  fe::PlatFormInfos platform;
};

class Context {
 public:
  explicit Context(OperatorCall& call) : call_(call) {}

  [[nodiscard]] const gert::RuntimeAttrs* GetAttrs() const { return &call_.attributes; }
  [[nodiscard]] const char* GetNodeName() const { return call_.name.c_str(); }
  [[nodiscard]] const char* GetNodeType() const { return GetNodeName(); }
  [[nodiscard]] size_t GetComputeNodeInputNum() const;
  [[nodiscard]] size_t GetComputeNodeOutputNum() const { return call_.outputs.size(); }
  // This counts the inputs that are present, and the next two count those that are declared.
  [[nodiscard]] const gert::Tensor* GetInputTensor(size_t index) const;
  [[nodiscard]] const gert::Tensor* GetOptionalInputTensor(size_t index) const;
  [[nodiscard]] const gert::Tensor* GetRequiredInputTensor(size_t index) const { return GetOptionalInputTensor(index); }
  [[nodiscard]] const gert::CompileTimeTensorDesc* GetInputDesc(size_t index) const { return GetInputTensor(index); }
  [[nodiscard]] const gert::CompileTimeTensorDesc* GetOptionalInputDesc(size_t index) const {
    return GetOptionalInputTensor(index);
  }
  [[nodiscard]] const gert::CompileTimeTensorDesc* GetRequiredInputDesc(size_t index) const {
    return GetOptionalInputTensor(index);
  }
  [[nodiscard]] const gert::CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return output(index); }

 protected:
  [[nodiscard]] gert::Tensor* output(size_t index) const {
    return index < call_.outputs.size() ? &call_.outputs[index] : nullptr;
  }

  OperatorCall& call_;
};

}  // namespace jumar::ascendc

namespace gert {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMAR_OF_INPUTS(Result, What, expression)                                                               \
  [[nodiscard]] Result GetInput##What(size_t index) const { return of(GetInputTensor(index)); }                 \
  [[nodiscard]] Result GetOptionalInput##What(size_t index) const { return of(GetOptionalInputTensor(index)); } \
  [[nodiscard]] Result GetRequiredInput##What(size_t index) const { return of(GetRequiredInputTensor(index)); } \
  static Result of(const Tensor* tensor) { return expression; }
// NOLINTEND(bugprone-macro-parentheses)

class TilingContext : public jumar::ascendc::Context {
 public:
  using Context::Context;

  JUMAR_OF_INPUTS(const StorageShape*, Shape, tensor != nullptr ? &tensor->shape : nullptr)
  [[nodiscard]] const StorageShape* GetOutputShape(size_t index) const { return of(output(index)); }
  [[nodiscard]] fe::PlatFormInfos* GetPlatformInfo() const { return &call_.platform; }
  [[nodiscard]] const void* GetCompileInfo() const { return nullptr; }

  ge::graphStatus SetBlockDim(uint32_t blocks) { return call_.blocks = blocks, ge::GRAPH_SUCCESS; }
  ge::graphStatus SetTilingKey(uint64_t key) { return call_.tiling_key = key, ge::GRAPH_SUCCESS; }
  ge::graphStatus SetNeedAtomic(bool clear) { return call_.clears_outputs = clear, ge::GRAPH_SUCCESS; }
  ge::graphStatus SetScheduleMode(uint32_t /*mode*/) { return ge::GRAPH_SUCCESS; }
  [[nodiscard]] uint32_t GetBlockDim() const { return call_.blocks; }
  [[nodiscard]] uint64_t GetTilingKey() const { return call_.tiling_key; }
  size_t* GetWorkspaceSizes(size_t count) {
    call_.workspace_count = count;
    return count <= call_.workspaces.size() ? call_.workspaces.data() : nullptr;
  }
  [[nodiscard]] size_t GetWorkspaceNum() const { return call_.workspace_count; }
  TilingData* GetRawTilingData() { return &call_.tiling; }

  template <class T>
  T* GetTilingData() {
    if (sizeof(T) > call_.tiling.GetCapacity()) return nullptr;
    call_.tiling.SetDataSize(sizeof(T));
    return static_cast<T*>(call_.tiling.GetData());
  }
};

class InferShapeContext : public jumar::ascendc::Context {
 public:
  using Context::Context;

  JUMAR_OF_INPUTS(const Shape*, Shape, tensor != nullptr ? &tensor->GetOriginShape() : nullptr)
  Shape* GetOutputShape(size_t index) {
    return output(index) != nullptr ? &output(index)->shape.MutableOriginShape() : nullptr;
  }
};

class InferDataTypeContext : public jumar::ascendc::Context {
 public:
  using Context::Context;

  JUMAR_OF_INPUTS(ge::DataType, DataType, tensor != nullptr ? tensor->type : ge::DT_UNDEFINED)
  [[nodiscard]] ge::DataType GetOutputDataType(size_t index) const { return of(output(index)); }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    if (output(index) == nullptr) return ge::GRAPH_FAILED;
    output(index)->type = type;
    return ge::GRAPH_SUCCESS;
  }
};

#undef JUMAR_OF_INPUTS

// Only the vendor's graph compiler calls the functions that take these two.
class TilingParseContext {};

class InferShapeRangeContext {
 public:
  using Range = std::array<Shape*, 2>;

  [[nodiscard]] const Range* GetInputShapeRange(size_t /*index*/) const { return nullptr; }
  Range* GetOutputShapeRange(size_t /*index*/) { return nullptr; }
};

}  // namespace gert
