// BEGIN_TILING_DATA_DEF: a class for host code, which also describes the plain structure that the kernel reads.
#pragma once

#include "../../jumar/types.h"
#include "graph.h"

namespace optiling {

class TilingDef {
 public:
  explicit TilingDef(const char* name) : name_(name) {}

  [[nodiscard]] size_t GetDataSize() const { return (size_ + 7) / 8 * 8; }
  void SaveToBuffer(void* buffer, size_t capacity) const;
  // The reverse, from the plain structure.
  void load(const void* buffer);
  // Appends the C++ of the plain structure and those in it, unless `text` has them.
  void declare(std::string& text) const;
  [[nodiscard]] const char* name() const { return name_; }

 protected:
  // `count` is 0 for a field that is no array. These return nothing of use, so that they can initialise a member.
  bool add_field(const char* name, jumar::Type type, const void* member, size_t count);
  bool add_structure(const char* name, const TilingDef& member);

 private:
  struct Field {
    const char* name;
    jumar::Type type;  // Other for a structure
    size_t count, bytes;
    ptrdiff_t member;  // from this object
    size_t offset;     // in the plain structure
  };

  void append(Field field, size_t alignment);
  [[nodiscard]] const TilingDef& structure(const Field& field) const;

  const char* name_;
  std::vector<Field> fields_;
  size_t size_ = 0, alignment_ = 1;
};

}  // namespace optiling

namespace jumar::ascendc {

struct TilingRegistration {
  TilingRegistration(const TilingRegistration*& list, const char* owner, const optiling::TilingDef& (*get)())
      : operator_name(owner), example(get), next(list) {
    list = this;
  }

  const char* operator_name;  // with "_KEY" after it, if it is for one tiling key
  const optiling::TilingDef& (*example)();
  const TilingRegistration* next;
};

// Of this shared library.
[[gnu::visibility("hidden")]] inline const TilingRegistration* registered_tilings = nullptr;

}  // namespace jumar::ascendc

// NOLINTBEGIN(bugprone-macro-parentheses, modernize-avoid-c-arrays)
#define BEGIN_TILING_DATA_DEF(Name)           \
  class Name : public ::optiling::TilingDef { \
   public:                                    \
    Name() : TilingDef(#Name) {}

#define END_TILING_DATA_DEF \
  }                         \
  ;

#define TILING_DATA_FIELD_DEF(T, name)                                                             \
  static_assert(::jumar::type_of<T>() != ::jumar::Type::Other, "a tiling field must be a number"); \
  void set_##name(T value) { name##_ = value; }                                                    \
  T get_##name() const { return name##_; }                                                         \
  T name##_ = {};                                                                                  \
  bool name##_added_ = add_field(#name, ::jumar::type_of<T>(), &name##_, 0);

#define TILING_DATA_FIELD_DEF_ARR(T, count, name)                           \
  void set_##name(const T* values) { std::copy_n(values, count, name##_); } \
  T* get_##name() { return name##_; }                                       \
  T name##_[count] = {};                                                    \
  bool name##_added_ = add_field(#name, ::jumar::type_of<T>(), name##_, count);

#define TILING_DATA_FIELD_DEF_STRUCT(T, name) \
  T name;                                     \
  bool name##_added_ = add_structure(#name, name);

#define REGISTER_TILING_DATA_CLASS(Operator, Name)                                            \
  static const ::jumar::ascendc::TilingRegistration jumar_tiling_of_##Operator##Name(         \
      ::jumar::ascendc::registered_tilings, #Operator, []() -> const ::optiling::TilingDef& { \
        static const Name kExample;                                                           \
        return kExample;                                                                      \
      });

namespace optiling {

#define JUMAR_STRUCTURE(Name, fields) BEGIN_TILING_DATA_DEF(Name) fields END_TILING_DATA_DEF
JUMAR_LIBRARY_TILINGS(JUMAR_STRUCTURE, TILING_DATA_FIELD_DEF)
#undef JUMAR_STRUCTURE
using LogSoftMaxTiling = SoftMaxTiling;

}  // namespace optiling
// NOLINTEND(bugprone-macro-parentheses, modernize-avoid-c-arrays)

namespace jumar::ascendc {

// Tiling functions fill either form.
template <class Plain, class Either>
void assign(Either& to, const Plain& from) {
  if constexpr (std::is_same_v<Either, Plain>) {
    to = from;
  } else {
    to.load(&from);
  }
}

}  // namespace jumar::ascendc
