// OpDef: an operator's inputs, outputs, attributes and host functions.
#pragma once

#include <deque>

#include "context.h"
#include "tiling_data.h"

// A setting that only the vendor's graph compiler reads.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMAR_IGNORED(Class, Name, ...) \
  Class& Name(__VA_ARGS__) { return *this; }
// NOLINTEND(bugprone-macro-parentheses)

namespace ops {

enum Option : uint8_t { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class DependScope : uint8_t { ALL, TILING };
enum class FollowType : uint8_t { ALL, DTYPE, FORMAT, SHAPE };

class OpParamDef {
 public:
  OpParamDef& ParamType(Option option) { return presence = option, *this; }
  OpParamDef& DataType(std::vector<ge::DataType> list) { return types = std::move(list), *this; }
  OpParamDef& DataTypeList(std::vector<ge::DataType> list) { return any_type = true, DataType(std::move(list)); }
  OpParamDef& ValueDepend(Option /*option*/, DependScope /*scope*/ = DependScope::ALL) {
    return host_reads_values = true, *this;
  }
  OpParamDef& InitValue(uint64_t value) { return is_cleared = value == 0, *this; }
  OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL) {
    if (what == FollowType::ALL || what == FollowType::DTYPE) follows = input;
    return *this;
  }
  JUMAR_IGNORED(OpParamDef, Format, const std::vector<ge::Format>&)
  JUMAR_IGNORED(OpParamDef, FormatList, const std::vector<ge::Format>&)
  JUMAR_IGNORED(OpParamDef, UnknownShapeFormat, const std::vector<ge::Format>&)
  JUMAR_IGNORED(OpParamDef, AutoContiguous)
  JUMAR_IGNORED(OpParamDef, IgnoreContiguous)
  JUMAR_IGNORED(OpParamDef, OutputShapeDependOnCompute)
  JUMAR_IGNORED(OpParamDef, Scalar)
  JUMAR_IGNORED(OpParamDef, Version, uint32_t)

  std::string name, follows;
  Option presence = REQUIRED;
  std::vector<ge::DataType> types;  // one per variant of the operator, unless any_type
  bool any_type = false, host_reads_values = false, is_cleared = false;
};

class OpAttrDef {
 public:
  enum Kind : uint8_t { kBool, kInt, kFloat, kString, kListBool, kListInt, kListFloat };

  OpAttrDef& AttrType(Option option) { return presence = option, *this; }
  OpAttrDef& Bool(bool value = false) { return set(kBool, &value, 1); }
  OpAttrDef& Int(int64_t value = 0) { return set(kInt, &value, 1); }
  OpAttrDef& Float(float value = 0) { return set(kFloat, &value, 1); }
  OpAttrDef& String(const char* value = "") { return set(kString, value, std::strlen(value) + 1); }
  OpAttrDef& ListBool(const std::vector<bool>& values = {}) {
    return set(kListBool, std::vector<char>(values.begin(), values.end()).data(), values.size());
  }
  OpAttrDef& ListInt(const std::vector<int64_t>& values = {}) { return set(kListInt, values.data(), values.size()); }
  OpAttrDef& ListFloat(const std::vector<float>& values = {}) { return set(kListFloat, values.data(), values.size()); }
  JUMAR_IGNORED(OpAttrDef, Version, uint32_t)

  std::string name;
  Option presence = REQUIRED;
  Kind kind = kInt;
  gert::ContinuousVector fallback;

 private:
  template <class T>
  OpAttrDef& set(Kind chosen, const T* values, size_t count) {
    kind = chosen;
    fallback = {count, {reinterpret_cast<const char*>(values), reinterpret_cast<const char*>(values + count)}};
    return *this;
  }
};

class OpAICoreConfig {
 public:
  explicit OpAICoreConfig(const char* /*chip*/ = "") {}

  OpParamDef& Input(const char* /*name*/) { return unused_; }
  OpParamDef& Output(const char* /*name*/) { return unused_; }
  OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value) { return settings[key] = value, *this; }
  JUMAR_IGNORED(OpAICoreConfig, AsyncFlag, bool)
  JUMAR_IGNORED(OpAICoreConfig, RangeLimitValue, const char*)
  JUMAR_IGNORED(OpAICoreConfig, DynamicCompileStaticFlag, bool)
  JUMAR_IGNORED(OpAICoreConfig, DynamicFormatFlag, bool)
  JUMAR_IGNORED(OpAICoreConfig, DynamicRankSupportFlag, bool)
  JUMAR_IGNORED(OpAICoreConfig, DynamicShapeSupportFlag, bool)
  JUMAR_IGNORED(OpAICoreConfig, NeedCheckSupportFlag, bool)
  JUMAR_IGNORED(OpAICoreConfig, PrecisionReduceFlag, bool)

  std::map<std::string, std::string> settings;

 private:
  OpParamDef unused_;
};

class OpAICoreDef {
 public:
  OpAICoreDef& SetTiling(ge::graphStatus (*function)(gert::TilingContext*)) { return tiling = function, *this; }
  OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = OpAICoreConfig()) {
    return chips[chip] = config, *this;
  }
  JUMAR_IGNORED(OpAICoreDef, SetTilingParse, ge::graphStatus (*)(gert::TilingParseContext*))
  template <class Function>
  JUMAR_IGNORED(OpAICoreDef, SetCheckSupport, Function)

  ge::graphStatus (*tiling)(gert::TilingContext*) = nullptr;
  std::map<std::string, OpAICoreConfig> chips;
};

class OpDef {
 public:
  explicit OpDef(const char* type) : name(type) {}

  OpParamDef& Input(const char* parameter);
  OpParamDef& Output(const char* parameter);
  OpAttrDef& Attr(const char* attribute);
  OpAICoreDef& AICore() { return core; }
  OpDef& SetInferShape(ge::graphStatus (*function)(gert::InferShapeContext*)) { return infer_shape = function, *this; }
  OpDef& SetInferDataType(ge::graphStatus (*function)(gert::InferDataTypeContext*)) {
    return infer_type = function, *this;
  }
  JUMAR_IGNORED(OpDef, SetInferShapeRange, ge::graphStatus (*)(gert::InferShapeRangeContext*))

  std::string name;
  std::deque<OpParamDef> inputs, outputs;
  std::deque<OpAttrDef> attributes;
  OpAICoreDef core;
  ge::graphStatus (*infer_shape)(gert::InferShapeContext*) = nullptr;
  ge::graphStatus (*infer_type)(gert::InferDataTypeContext*) = nullptr;
};

}  // namespace ops

#undef JUMAR_IGNORED

namespace jumar::ascendc {

struct OperatorRegistration {
  OperatorRegistration(const OperatorRegistration*& list, ops::OpDef (*make)()) : define(make), next(list) {
    list = this;
  }

  ops::OpDef (*define)();
  const OperatorRegistration* next;
};

// Of this shared library.
[[gnu::visibility("hidden")]] inline const OperatorRegistration* registered_operators = nullptr;

// Inference functions that are registered apart from their OpDef.
struct Inference {
  Inference& InferShape(ge::graphStatus (*function)(gert::InferShapeContext*)) { return shape = function, *this; }
  Inference& InferDataType(ge::graphStatus (*function)(gert::InferDataTypeContext*)) { return type = function, *this; }

  ge::graphStatus (*shape)(gert::InferShapeContext*) = nullptr;
  ge::graphStatus (*type)(gert::InferDataTypeContext*) = nullptr;
};

[[gnu::visibility("hidden")]] inline std::map<std::string, Inference> registered_inferences;

struct Registrations {
  const std::map<std::string, Inference>* inferences;
  const OperatorRegistration* operators;
  const TilingRegistration* tilings;
};

}  // namespace jumar::ascendc

extern "C" [[gnu::used, gnu::visibility("default")]] inline jumar::ascendc::Registrations jumar_registrations() {
  return {&jumar::ascendc::registered_inferences, jumar::ascendc::registered_operators,
          jumar::ascendc::registered_tilings};
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define OP_ADD(Name, ...)                                                    \
  static const ::jumar::ascendc::OperatorRegistration jumar_operator_##Name( \
      ::jumar::ascendc::registered_operators, []() -> ::ops::OpDef { return Name(#Name); })
#define IMPL_OP_INFERSHAPE(Name) \
  [[maybe_unused]] static auto& jumar_inference_##Name = ::jumar::ascendc::registered_inferences[#Name]
// NOLINTEND(bugprone-macro-parentheses)
