// Tiling data, as a kernel sees it.
#pragma once

#include "keywords.h"
#include "library_tiling.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define JUMAR_FIELD(Type, name)
#define JUMAR_STRUCTURE(Name, fields) using AscendC::tiling::Name;
JUMAR_LIBRARY_TILINGS(JUMAR_STRUCTURE, JUMAR_FIELD)
#undef JUMAR_STRUCTURE
#undef JUMAR_FIELD
using LogSoftMaxTiling = SoftMaxTiling;

namespace jumar::ascendc {

template <class T>
T read_tiling(const void* tiling) {
  if (!machine::reach_of(tiling).readable.holds(tiling)) machine::fail_access(machine::Space::Gm, tiling, false);
  T copy;
  __builtin_memcpy(static_cast<void*>(&copy), tiling, sizeof(T));
  return copy;
}

}  // namespace jumar::ascendc

#define GET_TILING_DATA_WITH_STRUCT(Type, name, tiling) Type name = ::jumar::ascendc::read_tiling<Type>(tiling)
#define GET_TILING_DATA_MEMBER(Type, member, name, tiling) \
  auto name = ::jumar::ascendc::read_tiling<Type>(tiling).member
// This hides the type that the build declares for an operator with BEGIN_TILING_DATA_DEF.
#define REGISTER_TILING_DEFAULT(Type) using RegisteredTilingData [[maybe_unused]] = Type
#define REGISTER_TILING_FOR_TILINGKEY(expression, Type)
#define REGISTER_NONE_TILING
// A kernel that is launched directly may define its own.
#ifndef GET_TILING_DATA
#define GET_TILING_DATA(name, tiling) GET_TILING_DATA_WITH_STRUCT(RegisteredTilingData, name, tiling);
#endif
#define TILING_KEY_IS(key) (::jumar::machine::identity().tiling_key == (key))
#define TILING_KEY_VAR (::jumar::machine::identity().tiling_key)
// NOLINTEND(bugprone-macro-parentheses)
