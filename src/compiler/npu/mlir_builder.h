// Writes one function in the syntax of MLIR 19, which is what the vendor's compiler reads.
//
// In a pattern, `{}` is a value's name, `{:t}` its type and `{:v}` both, as "name : type". A list is joined by commas.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <optional>

#include "ir/type.h"
#include "support/error.h"

namespace jumar::npu {

using ir::Shape;

inline constexpr int64_t kDynamic = INT64_MIN;

struct Ty {
  enum Kind : uint8_t { Scalar, Index, Tensor, MemRef };
  Kind kind = Scalar;
  Elem elem = Elem::I64;
  Shape shape;
  Shape strides;  // these two are for a memref that is a view
  int64_t offset = kDynamic;

  static Ty of(const ir::Type& type);
  static Ty tensor(Elem elem, Shape shape) { return {Tensor, elem, std::move(shape)}; }
  static Ty pointer(Elem elem) { return {MemRef, elem, {kDynamic}}; }
  [[nodiscard]] Ty with(Elem other) const { return {kind, other, shape}; }
  [[nodiscard]] std::string text() const;
};

struct Val {
  std::string name;
  Ty type;
  std::optional<int64_t> known;  // the value of an integer constant
};

using Vals = std::vector<Val>;

// A part of a tile, as indices.
struct Window {
  Vals offsets, sizes;
  Shape steps;  // empty for all ones
};

std::string spell(const Vals& values, char what);
std::string quoted(std::string_view text);
std::string listed(const Shape& numbers);

class MlirBuilder {
 public:
  template <class... Args>
  Val op(const Ty& type, std::string_view pattern, const Args&... args) {
    return emit({type}, format(pattern, args...)).front();
  }
  template <class... Args>
  void effect(std::string_view pattern, const Args&... args) {
    emit({}, format(pattern, args...));
  }
  template <class... Args>
  static std::string format(std::string_view pattern, const Args&... args) {
    return fmt::vformat(pattern, fmt::make_format_args(args...));
  }

  // An op with regions: `head {`, then `} between {` for each further region, then `} tail`.
  Vals open(const std::vector<Ty>& results, const std::string& head);
  Vals open_if(const Val& condition, const std::vector<Ty>& results);
  void next_region(std::string_view between);
  void label(const Vals& arguments);
  void close(std::string_view tail = {});

  void set_location(const Location& where);
  Val fresh(const Ty& type) { return {fmt::format("%{}", next_name_++), type}; }

  Val constant(Elem elem, int64_t bits);
  Val index(int64_t value);
  Vals indices(const Shape& values);
  // Between `index` and an integer type.
  Val to_index(const Val& integer);
  Val from_index(const Val& index, Elem elem);
  // An op of the arith dialect whose operands and result share a type.
  Val arith(std::string_view name, const Val& left, const Val& right);
  Val compare(std::string_view predicate, const Val& left, const Val& right);
  Val select(const Val& condition, const Val& if_true, const Val& if_false);
  Val cast(std::string_view name, const Val& value, Elem elem);

  Val empty(Elem elem, const Shape& shape);
  Val fill(const Val& scalar, const Shape& shape);
  Val duplicate(const Val& tile, const std::optional<Val>& into = std::nullopt);
  Val reshape(const Val& tile, const Shape& shape);
  Val broadcast(const Val& tile, const Shape& shape);
  Val extract(const Val& tile, const Vals& at);
  Val insert(const Val& scalar, const Val& tile, const Vals& at);
  Val slice(const Val& tile, const Window& window);
  Val insert_slice(const Val& part, const Val& tile, const Window& window);

  Val allocate(Elem elem, const Shape& shape);
  void copy(const Val& from, const Val& to);
  Val to_tensor(const Val& buffer);
  Val subview(const Val& buffer, const Window& window);
  Val view(const Val& pointer, const Val& offset, const Vals& sizes, const Vals& strides);

  using Body = std::function<Vals(const Vals& counters, const Vals& carried)>;
  Vals loop(const Val& begin, const Val& end, const Val& step, const Vals& initial, const Body& body,
            std::string_view attributes = {});
  Vals nest(const Vals& begin, const Vals& end, const Vals& initial, const Body& body,
            std::string_view attributes = {});
  // Gives what `body` does if the condition holds, and else `otherwise`.
  Vals when(const Val& condition, const Vals& otherwise, const std::function<Vals()>& body,
            std::string_view attributes = {});
  void yield(const Vals& values, std::string_view name = "scf.yield");

  // The vendor's compiler knows its functions by a prefix, and erases a declaration along with its first call.
  Vals call(std::string_view prefix, const Vals& arguments, const std::vector<Ty>& results,
            std::string_view attributes = {});

  [[nodiscard]] std::string finish(const std::string& header, const Location& where);

 private:
  Vals emit(const std::vector<Ty>& results, const std::string& text);
  Vals start_line(const std::vector<Ty>& results);
  Val hoisted(const Ty& type, const std::string& literal, std::optional<int64_t> known);

  std::string declarations_, constants_, body_, aliases_, location_;
  std::map<std::string, std::string> constant_names_, location_names_;
  std::vector<std::string> open_locations_;
  int next_name_ = 0;
};

}  // namespace jumar::npu

template <>
struct fmt::formatter<jumar::npu::Vals> {
  char what = 'n';
  constexpr auto parse(format_parse_context& context) {
    const auto* at = context.begin();
    if (at != context.end() && *at != '}') what = *at++;
    return at;
  }
  auto format(const jumar::npu::Vals& values, format_context& context) const {
    return fmt::format_to(context.out(), "{}", jumar::npu::spell(values, what));
  }
};

template <>
struct fmt::formatter<jumar::npu::Val> : formatter<jumar::npu::Vals> {
  auto format(const jumar::npu::Val& value, format_context& context) const {
    return formatter<jumar::npu::Vals>::format({value}, context);
  }
};
