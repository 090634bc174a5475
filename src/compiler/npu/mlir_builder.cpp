#include "compiler/npu/mlir_builder.h"

#include <algorithm>

namespace jumar::npu {
namespace {

template <class Range, class Spelling>
std::string joined(const Range& items, const Spelling& spelling) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + spelling(item);
  return text;
}

std::string extent_text(int64_t extent) { return extent == kDynamic ? "?" : std::to_string(extent); }
std::string types_text(const std::vector<Ty>& types) { return joined(types, std::mem_fn(&Ty::text)); }

std::string mixed(const Vals& indices) {
  return joined(indices, [](const Val& index) { return index.known ? std::to_string(*index.known) : index.name; });
}

Shape known_parts(const Vals& indices) {
  Shape shape;
  for (const Val& index : indices) shape.push_back(index.known.value_or(kDynamic));
  return shape;
}

std::vector<Ty> types_of(const Vals& values) {
  std::vector<Ty> types;
  for (const Val& value : values) types.push_back(value.type);
  return types;
}

std::string window_text(const Window& window) {
  const Shape steps = window.steps.empty() ? Shape(window.sizes.size(), 1) : window.steps;
  return fmt::format("[{}] [{}] [{}]", mixed(window.offsets), mixed(window.sizes), joined(steps, extent_text));
}

bool covers(const Window& window, const Val& tile) {
  return known_parts(window.sizes) == tile.type.shape && known_parts(window.offsets) == Shape(window.sizes.size(), 0);
}

// The runs of axes of `fine` that merge into each axis of `coarse`, if there are such.
std::optional<std::string> reassociation(const Shape& fine, const Shape& coarse) {
  if (fine.size() <= coarse.size()) return std::nullopt;
  std::vector<Shape> groups(coarse.size());
  size_t axis = 0;
  for (size_t group = 0; group < coarse.size(); ++group) {
    int64_t count = 1;
    while (axis < fine.size() && (groups[group].empty() || count < coarse[group] || group + 1 == coarse.size())) {
      groups[group].push_back(static_cast<int64_t>(axis));
      count *= fine[axis++];
    }
    if (count != coarse[group] || groups[group].empty()) return std::nullopt;
  }
  return joined(groups, [](const Shape& group) { return "[" + joined(group, extent_text) + "]"; });
}

}  // namespace

Ty Ty::of(const ir::Type& type) {
  if (type.elem == Elem::Ptr) return pointer(type.pointee);
  return {type.is_tile() ? Tensor : Scalar, type.elem, type.shape};
}

std::string Ty::text() const {
  if (kind == Index) return "index";
  if (kind == Scalar) return std::string(info(elem).name);
  std::string text = kind == Tensor ? "tensor<" : "memref<";
  for (const int64_t extent : shape) text += extent_text(extent) + "x";
  text += info(elem).name;
  if (!strides.empty())
    text += ", strided<[" + joined(strides, extent_text) + "], offset: " + extent_text(offset) + ">";
  return text + ">";
}

std::string spell(const Vals& values, char what) {
  if (what == 'v') return spell(values, 'n') + " : " + spell(values, 't');
  return joined(values, [&](const Val& value) { return what == 't' ? value.type.text() : value.name; });
}

std::string listed(const Shape& numbers) { return joined(numbers, extent_text); }

std::string quoted(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text) {
    const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    literal += plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:02X}", c);
  }
  return literal + '"';
}

void MlirBuilder::set_location(const Location& where) {
  const std::string place = fmt::format("loc({}:{}:0)", quoted(where.file), where.line);
  const auto [entry, added] = location_names_.try_emplace(place, fmt::format("#loc{}", location_names_.size()));
  if (added) aliases_ += fmt::format("{} = {}\n", entry->second, place);
  location_ = " loc(" + entry->second + ")\n";
}

Vals MlirBuilder::start_line(const std::vector<Ty>& results) {
  Vals values;
  for (const Ty& type : results) values.push_back(fresh(type));
  body_.append(2 * open_locations_.size() + 2, ' ');
  if (!values.empty()) body_ += spell(values, 'n') + " = ";
  return values;
}

Vals MlirBuilder::emit(const std::vector<Ty>& results, const std::string& text) {
  Vals values = start_line(results);
  body_ += text + location_;
  return values;
}

Vals MlirBuilder::open(const std::vector<Ty>& results, const std::string& head) {
  Vals values = start_line(results);
  body_ += head + " {\n";
  open_locations_.push_back(location_);
  return values;
}

Vals MlirBuilder::open_if(const Val& condition, const std::vector<Ty>& results) {
  return open(results, format("scf.if {} -> ({})", condition, types_text(results)));
}

void MlirBuilder::next_region(std::string_view between) {
  body_ += fmt::format("{:{}}}} {} {{\n", "", 2 * open_locations_.size(), between);
}

void MlirBuilder::label(const Vals& arguments) {
  const std::string list = joined(arguments, [](const Val& argument) { return spell({argument}, 'v'); });
  body_ += fmt::format("{:{}}^bb0({}):\n", "", 2 * open_locations_.size(), list);
}

void MlirBuilder::close(std::string_view tail) {
  location_ = open_locations_.back();
  open_locations_.pop_back();
  emit({}, fmt::format("}}{}{}", tail.empty() ? "" : " ", tail));
}

Val MlirBuilder::hoisted(const Ty& type, const std::string& literal, std::optional<int64_t> known) {
  const auto [entry, added] = constant_names_.try_emplace(literal, fmt::format("%c{}", constant_names_.size()));
  if (added) constants_ += fmt::format("  {} = arith.constant {}{}", entry->second, literal, location_);
  return {entry->second, type, known};
}

Val MlirBuilder::constant(Elem elem, int64_t bits) {
  const Ty type{Ty::Scalar, elem};
  if (elem == Elem::I1) return hoisted(type, bits != 0 ? "true" : "false", bits);
  if (!is_float(elem)) return hoisted(type, fmt::format("{} : {}", bits, type.text()), bits);
  const uint64_t pattern = static_cast<uint64_t>(bits) & (~uint64_t{0} >> (64 - info(elem).bits));
  return hoisted(type, fmt::format("0x{:X} : {}", pattern, type.text()), std::nullopt);
}

Val MlirBuilder::index(int64_t value) { return hoisted({Ty::Index}, fmt::format("{} : index", value), value); }

Vals MlirBuilder::indices(const Shape& values) {
  Vals list;
  for (const int64_t value : values) list.push_back(index(value));
  return list;
}

Val MlirBuilder::to_index(const Val& integer) {
  return integer.known ? index(*integer.known) : op({Ty::Index}, "arith.index_cast {:v} to index", integer);
}

Val MlirBuilder::from_index(const Val& index, Elem elem) { return cast("index_cast", index, elem); }

Val MlirBuilder::arith(std::string_view name, const Val& left, const Val& right) {
  if (left.type.kind == Ty::Index) {
    const int64_t neutral = name == "muli" ? 1 : 0;
    const bool commutes = name == "addi" || name == "muli";
    if ((commutes || name == "subi") && right.known == neutral) return left;
    if (commutes && left.known == neutral) return right;
    if (name == "muli" && (left.known == 0 || right.known == 0)) return index(0);
    int64_t folded = 0;
    if (left.known && right.known) {
      if (name == "addi" && !__builtin_add_overflow(*left.known, *right.known, &folded)) return index(folded);
      if (name == "subi" && !__builtin_sub_overflow(*left.known, *right.known, &folded)) return index(folded);
      if (name == "muli" && !__builtin_mul_overflow(*left.known, *right.known, &folded)) return index(folded);
    }
  }
  return op(left.type, "arith.{} {}, {:v}", name, left, right);
}

Val MlirBuilder::compare(std::string_view predicate, const Val& left, const Val& right) {
  const Ty flag = left.type.kind == Ty::Index ? Ty{Ty::Scalar, Elem::I1} : left.type.with(Elem::I1);
  return op(flag, "arith.cmp{} {}, {}, {:v}", is_float(left.type.elem) ? 'f' : 'i', predicate, left, right);
}

Val MlirBuilder::select(const Val& condition, const Val& if_true, const Val& if_false) {
  return op(if_true.type, "arith.select {0}, {1}, {2} : {0:t}, {1:t}", condition, if_true, if_false);
}

Val MlirBuilder::cast(std::string_view name, const Val& value, Elem elem) {
  const Ty type = value.type.kind == Ty::Index ? Ty{Ty::Scalar, elem} : value.type.with(elem);
  return op(type, "arith.{} {:v} to {}", name, value, type.text());
}

Val MlirBuilder::empty(Elem elem, const Shape& shape) {
  const Ty type = Ty::tensor(elem, shape);
  return op(type, "tensor.empty() : {}", type.text());
}

Val MlirBuilder::fill(const Val& scalar, const Shape& shape) {
  const Val room = empty(scalar.type.elem, shape);
  return op(room.type, "linalg.fill ins({0:v}) outs({1:v}) -> {1:t}", scalar, room);
}

Val MlirBuilder::duplicate(const Val& tile, const std::optional<Val>& into) {
  const Val room = into ? *into : empty(tile.type.elem, tile.type.shape);
  return op(tile.type, "hivm.hir.copy ins({0:v}) outs({1:v}) -> {0:t}", tile, room);
}

Val MlirBuilder::reshape(const Val& tile, const Shape& shape) {
  if (tile.type.shape == shape) return tile;
  const Ty type = Ty::tensor(tile.type.elem, shape);
  if (const auto groups = reassociation(tile.type.shape, shape)) {
    return op(type, "tensor.collapse_shape {0} [{1}] : {0:t} into {2}", tile, *groups, type.text());
  }
  if (const auto groups = reassociation(shape, tile.type.shape)) {
    return op(type, "tensor.expand_shape {0} [{1}] output_shape [{2}] : {0:t} into {3}", tile, *groups,
              joined(shape, extent_text), type.text());
  }
  return reshape(reshape(tile, {ir::element_count(shape)}), shape);
}

Val MlirBuilder::broadcast(const Val& tile, const Shape& shape) {
  Shape kept;
  Shape added;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (tile.type.shape[axis] == shape[axis]) {
      kept.push_back(shape[axis]);
    } else {
      added.push_back(static_cast<int64_t>(axis));
    }
  }
  if (added.empty()) return tile;
  const Val source = reshape(tile, kept);
  const Val room = empty(tile.type.elem, shape);
  return op(room.type, "linalg.broadcast ins({:v}) outs({:v}) dimensions = [{}]", source, room,
            joined(added, extent_text));
}

Val MlirBuilder::extract(const Val& tile, const Vals& at) {
  return op({Ty::Scalar, tile.type.elem}, "tensor.extract {0}[{1}] : {0:t}", tile, at);
}

Val MlirBuilder::insert(const Val& scalar, const Val& tile, const Vals& at) {
  return op(tile.type, "tensor.insert {0} into {1}[{2}] : {1:t}", scalar, tile, at);
}

Val MlirBuilder::slice(const Val& tile, const Window& window) {
  if (covers(window, tile)) return tile;
  const Ty type = Ty::tensor(tile.type.elem, known_parts(window.sizes));
  return op(type, "tensor.extract_slice {0}{1} : {0:t} to {2}", tile, window_text(window), type.text());
}

Val MlirBuilder::insert_slice(const Val& part, const Val& tile, const Window& window) {
  return op(tile.type, "tensor.insert_slice {0} into {1}{2} : {0:t} into {1:t}", part, tile, window_text(window));
}

Val MlirBuilder::allocate(Elem elem, const Shape& shape) {
  const Ty type{Ty::MemRef, elem, shape};
  return op(type, "memref.alloc() : {}", type.text());
}

void MlirBuilder::copy(const Val& from, const Val& to) { effect("memref.copy {0}, {1} : {0:t} to {1:t}", from, to); }

Val MlirBuilder::to_tensor(const Val& buffer) {
  return op(Ty::tensor(buffer.type.elem, buffer.type.shape), "bufferization.to_tensor {0} restrict writable : {0:t}",
            buffer);
}

Val MlirBuilder::subview(const Val& buffer, const Window& window) {
  if (covers(window, buffer)) return buffer;
  Ty type{Ty::MemRef, buffer.type.elem, known_parts(window.sizes)};
  type.strides = ir::dense_strides(buffer.type.shape);
  const Shape offsets = known_parts(window.offsets);
  if (std::ranges::count(offsets, kDynamic) == 0) {
    type.offset = 0;
    for (size_t axis = 0; axis < offsets.size(); ++axis) type.offset += offsets[axis] * type.strides[axis];
  }
  return op(type, "memref.subview {0}{1} : {0:t} to {2}", buffer, window_text(window), type.text());
}

Val MlirBuilder::view(const Val& pointer, const Val& offset, const Vals& sizes, const Vals& strides) {
  const Ty type{Ty::MemRef, pointer.type.elem, known_parts(sizes), known_parts(strides),
                offset.known.value_or(kDynamic)};
  return op(type, "memref.reinterpret_cast {0} to offset: [{1}], sizes: [{2}], strides: [{3}] : {0:t} to {4}", pointer,
            mixed({offset}), mixed(sizes), mixed(strides), type.text());
}

void MlirBuilder::yield(const Vals& values, std::string_view name) {
  effect(values.empty() ? "{}" : "{} {:v}", name, values);
}

Vals MlirBuilder::loop(const Val& begin, const Val& end, const Val& step, const Vals& initial, const Body& body,
                       std::string_view attributes) {
  const Val counter = fresh(begin.type);
  Vals carried;
  const std::string bindings = joined(
      initial, [&](const Val& value) { return format("{} = {}", carried.emplace_back(fresh(value.type)), value); });
  std::string head = format("scf.for {} = {} to {} step {}", counter, begin, end, step);
  if (!initial.empty()) head += format(" iter_args({}) -> ({:t})", bindings, initial);
  if (begin.type.kind != Ty::Index) head += format(" : {:t}", begin);
  Vals results = open(types_of(initial), head);
  yield(body({counter}, carried));
  close(attributes);
  return results;
}

Vals MlirBuilder::nest(const Vals& begin, const Vals& end, const Vals& initial, const Body& body,
                       std::string_view attributes) {
  if (begin.empty()) return body({}, initial);
  const Body level = [&](const Vals& first, const Vals& carried) {
    const Body inner = [&](Vals counters, const Vals& values) {
      counters.insert(counters.begin(), first[0]);
      return body(counters, values);
    };
    return nest({begin.begin() + 1, begin.end()}, {end.begin() + 1, end.end()}, carried, inner, attributes);
  };
  if (const auto first = begin[0].known; first && end[0].known == *first + 1) return level({begin[0]}, initial);
  return loop(begin[0], end[0], index(1), initial, level, attributes);
}

Vals MlirBuilder::when(const Val& condition, const Vals& otherwise, const std::function<Vals()>& body,
                       std::string_view attributes) {
  if (condition.known) return *condition.known != 0 ? body() : otherwise;
  Vals results = open_if(condition, types_of(otherwise));
  yield(body());
  if (!otherwise.empty()) {
    next_region("else");
    yield(otherwise);
  }
  close(attributes);
  return results;
}

Vals MlirBuilder::call(std::string_view prefix, const Vals& arguments, const std::vector<Ty>& results,
                       std::string_view attributes) {
  const std::string name = fmt::format("@{}_{}", prefix, next_name_++);
  const std::string signature = format("({:t}) -> ({})", arguments, types_text(results));
  declarations_ += fmt::format("func.func private {}{} attributes {{{}}}\n", name, signature, attributes);
  return emit(results, format("func.call {}({}) : {}", name, arguments, signature));
}

std::string MlirBuilder::finish(const std::string& header, const Location& where) {
  set_location(where);
  return fmt::format("{}{}{} {{\n{}{}  return{}}}{}", aliases_, declarations_, header, constants_, body_, location_,
                     location_);
}

}  // namespace jumar::npu
