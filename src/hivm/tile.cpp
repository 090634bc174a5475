#include "hivm/tile.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/generic.h"

namespace jumar::hivm {
namespace {

constexpr auto kTypeNames = std::to_array<std::pair<std::string_view, Type>>({
    {"i1", Type::Bool},
    {"i8", Type::I8},
    {"i16", Type::I16},
    {"i32", Type::I32},
    {"i64", Type::I64},
    {"ui8", Type::U8},
    {"ui16", Type::U16},
    {"ui32", Type::U32},
    {"ui64", Type::U64},
    {"index", Type::I64},
    {"f16", Type::F16},
    {"bf16", Type::BF16},
    {"f32", Type::F32},
    {"f64", Type::F64},
    {"!llvm.ptr", Type::I64},
});

constexpr auto kSpaceNames = std::to_array<std::pair<std::string_view, Space>>(
    {{"gm", Space::Gm}, {"ub", Space::Ub}, {"cbuf", Space::L1}, {"cc", Space::L0C}});

template <class Table>
auto look_up(const Table& table, std::string_view name, std::string_view whole) {
  for (const auto& [key, value] : table) {
    if (key == name) return value;
  }
  throw CompileError(fmt::format("the machine has no type {}", whole));
}

std::string_view between(std::string_view text, std::string_view open, char close) {
  const size_t start = text.find(open);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + open.size());
  return text.substr(0, text.find(close));
}

}  // namespace

Shape parse_shape(std::string_view text) {
  if (!text.starts_with("memref<")) return {look_up(kTypeNames, text.substr(0, text.find('<')), text)};
  Shape shape{.is_tile = true};
  std::string_view rest = text.substr(text.find('<') + 1);
  while ((rest.starts_with('?') || rest.find_first_of("0123456789") == 0) && rest.find('x') != std::string_view::npos) {
    shape.sizes.push_back(generic::parse_integer(rest.substr(0, rest.find('x'))).value_or(kDynamic));
    rest.remove_prefix(rest.find('x') + 1);
  }
  shape.type = look_up(kTypeNames, rest.substr(0, rest.find_first_of(",>")), text);
  if (const auto space = between(rest, "address_space<", '>'); !space.empty()) {
    shape.space = look_up(kSpaceNames, space, text);
  }
  for (std::string_view list = between(rest, "strided<[", ']'); !list.empty();) {
    shape.strides.push_back(generic::parse_integer(list).value_or(kDynamic));
    list.remove_prefix(std::min(list.find(' '), list.size() - 1) + 1);
  }
  if (shape.sizes.size() > kMaxRank) throw CompileError(fmt::format("{} has more than {} axes", text, kMaxRank));
  if (!shape.strides.empty() && shape.strides.size() != shape.sizes.size()) {
    throw CompileError(fmt::format("{} needs one stride per axis", text));
  }
  return shape;
}

int64_t Tile::count() const {
  int64_t total = 1;
  for (int axis = 0; axis < rank; ++axis) total *= std::max<int64_t>(sizes[axis], 0);
  return total;
}

bool Tile::is_dense() const {
  int64_t step = 1;
  for (int axis = rank - 1; axis >= 0; step *= sizes[axis--]) {
    if (sizes[axis] != 1 && strides[axis] != step) return false;
  }
  return true;
}

void Tile::make_dense() {
  int64_t step = 1;
  for (int axis = rank - 1; axis >= 0; step *= sizes[axis--]) strides[axis] = step;
}

Tile Tile::stretched_to(const Tile& other) const {
  Tile result = *this;
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] == 1) result.strides[axis] = 0;
    result.sizes[axis] = other.sizes[axis];
  }
  return result;
}

Tile Tile::with_swapped(int axis, int other) const {
  Tile result = *this;
  std::swap(result.sizes[axis], result.sizes[other]);
  std::swap(result.strides[axis], result.strides[other]);
  return result;
}

Tile Tile::reversed(int axis) const {
  Tile result = *this;
  result.offset += (sizes[axis] - 1) * strides[axis];
  result.strides[axis] = -strides[axis];
  return result;
}

Tile Tile::columns(int64_t first, int64_t count, int64_t step) const {
  Tile result = *this;
  result.offset += first * strides[rank - 1];
  result.sizes[rank - 1] = count;
  result.strides[rank - 1] *= step;
  return result;
}

}  // namespace jumar::hivm
