#include "compiler/affine.h"

#include <algorithm>
#include <cstdlib>

namespace jumar::compiler {

using namespace ir;
using enum Opcode;

namespace {

// Past these, a tile is simply computed.
constexpr int kMaxDepth = 400;
constexpr size_t kMaxTerms = 6;

bool is_index(Elem elem) { return elem == Elem::I32 || elem == Elem::I64; }
bool is_zero(Value* value) { return constant_bits(value) == 0; }

void merge(Values& into, const Values& more) {
  for (Value* value : more) {
    if (std::ranges::find(into, value) == into.end()) into.push_back(value);
  }
}

// For each axis of a view's result, the axis of its source that it runs along, or -1 if it runs along none.
// Empty for a reshape that does more than add and drop unit axes.
std::optional<std::vector<int64_t>> source_axes(const Op& view) {
  const Shape& from = view.operands[0]->type.shape;
  const Shape& to = view.result()->type.shape;
  if (view.code == Transpose) return view.attributes;
  if (view.code == Reshape && without_unit_axes(from) != without_unit_axes(to)) return std::nullopt;
  std::vector<int64_t> axes(to.size(), -1);
  int64_t next = 0;
  for (int64_t axis = 0; axis < std::ssize(to) && !from.empty(); ++axis) {
    if (view.code == Broadcast) {
      if (from[axis] != 1) axes[axis] = axis;
    } else if (to[axis] != 1) {
      while (from[next] == 1) ++next;
      axes[axis] = next++;
    }
  }
  return axes;
}

}  // namespace

Affine AffineAnalysis::affine(Value* tile) {
  if (!tile->type.is_tile()) return {tile};
  if (const auto found = known_.find(tile); found != known_.end()) return found->second;
  const bool readable = tile->def != nullptr && (is_index(tile->type.elem) || tile->type.elem == Elem::Ptr);
  ++depth_;
  const std::optional<Affine> form = readable && depth_ < kMaxDepth ? derive(tile) : std::nullopt;
  --depth_;
  return known_[tile] =
             form && form->terms.size() <= kMaxTerms && form->narrow.size() <= kMaxDepth ? *form : opaque(tile);
}

Affine AffineAnalysis::opaque(Value* tile) {
  return {builder_.constant(tile->type.scalar(), 0), Values(tile->type.shape.size(), builder_.index(0)), {{tile, 1}}};
}

// For a tile that is about to be sign-extended.
Affine AffineAnalysis::widened(Value* tile) {
  Affine form = affine(tile);
  const auto is_short = [](Value* stride) { return std::abs(constant_bits(stride).value_or(2)) <= 1; };
  if (tile->type.elem == Elem::I32 && form.terms.empty() && !std::ranges::all_of(form.strides, is_short)) {
    form.narrow.push_back({form.base, builder_.index(1), form.strides});
  }
  return form;
}

Value* AffineAnalysis::base_for(const Affine& pointers, const Values& first) {
  if (pointers.narrow.empty() || std::ranges::all_of(first, is_zero)) return pointers.base;
  Value* address = builder_.make(Bitcast, {Elem::I64}, {pointers.base});
  for (const Affine::Narrow& part : pointers.narrow) {
    Value* sum = builder_.convert(part.base, Elem::I64);
    for (size_t axis = 0; axis < first.size(); ++axis) {
      sum = builder_.binary(Add, sum, builder_.binary(Mul, first[axis], part.strides[axis]));
    }
    Value* wrapped = builder_.convert(builder_.convert(sum, Elem::I32), Elem::I64);
    address = builder_.binary(Add, address, builder_.binary(Mul, builder_.binary(Sub, wrapped, sum), part.scale));
  }
  return builder_.make(Bitcast, pointers.base->type, {address});
}

std::optional<Affine> AffineAnalysis::derive(Value* tile) {
  switch (tile->def->code) {
    case Iota:
      return Affine{builder_.constant(tile->type.scalar(), 0), {builder_.index(1)}};
    case Add:
      return sum(affine(tile->operand(0)), affine(tile->operand(1)), 1);
    case Sub:
      return sum(affine(tile->operand(0)), affine(tile->operand(1)), -1);
    case AddPtr:
      return sum(affine(tile->operand(0)), widened(tile->operand(1)), byte_size(tile->type.pointee));
    case Mul:
      if (Value* factor = uniform_scalar(tile->operand(0))) return product(tile->operand(1), factor);
      return product(tile->operand(0), uniform_scalar(tile->operand(1)));
    case Shl: {
      const int64_t amount = constant_bits(tile->operand(1)).value_or(-1);
      if (amount < 0 || amount > 30) return std::nullopt;
      return product(tile->operand(0), builder_.constant(tile->type.scalar(), int64_t{1} << amount));
    }
    case ExtendS:
    case ExtendU:
    case Truncate:
    case Bitcast:
      return cast(tile);
    case Broadcast:
    case Reshape:
    case Transpose:
      return view(tile);
    default:
      return std::nullopt;
  }
}

Affine AffineAnalysis::sum(Affine left, const Affine& right, int64_t factor) {
  const bool pointer = left.base->type.elem == Elem::Ptr;
  left.base = builder_.binary(pointer ? AddPtr : (factor < 0 ? Sub : Add), left.base, right.base);
  for (size_t axis = 0; axis < left.strides.size(); ++axis) {
    Value* step = builder_.binary(Mul, right.strides[axis], builder_.index(factor));
    left.strides[axis] = builder_.binary(Add, left.strides[axis], step);
  }
  for (const Access::Term& term : right.terms) left.terms.push_back({term.offsets, term.scale * factor});
  merge(left.exact, right.exact);
  for (const Affine::Narrow& part : right.narrow) {
    left.narrow.push_back({part.base, builder_.binary(Mul, part.scale, builder_.index(factor)), part.strides});
  }
  return left;
}

std::optional<Affine> AffineAnalysis::product(Value* tile, Value* factor) {
  if (factor == nullptr) return std::nullopt;
  Affine form = affine(tile);
  if (!form.terms.empty()) return std::nullopt;
  form.base = builder_.binary(Mul, form.base, factor);
  for (Value*& stride : form.strides) stride = builder_.binary(Mul, stride, builder_.convert(factor, Elem::I64));
  for (Affine::Narrow& part : form.narrow) part.scale = builder_.binary(Mul, part.scale, factor);
  return form;
}

Value* AffineAnalysis::stays_within(const Affine& form, const Shape& shape, int64_t least, int64_t most) {
  Value* floor = builder_.index(least);
  Value* ceiling = builder_.index(most);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Value* span = builder_.binary(Mul, form.strides[axis], builder_.index(shape[axis] - 1));
    floor = builder_.binary(Sub, floor, builder_.binary(MinS, span, builder_.index(0)));
    ceiling = builder_.binary(Sub, ceiling, builder_.binary(MaxS, span, builder_.index(0)));
  }
  Value* base = builder_.convert(form.base, Elem::I64);
  const auto holds = [&](Predicate predicate, Value* bound, int64_t trivial) {
    return constant_bits(bound) == trivial ? builder_.constant({Elem::I1}, 1)
                                           : builder_.compare(predicate, base, bound);
  };
  return builder_.binary(And, holds(Predicate::Ge, floor, INT32_MIN), holds(Predicate::Le, ceiling, INT32_MAX));
}

std::optional<Affine> AffineAnalysis::cast(Value* tile) {
  const Opcode code = tile->def->code;
  const Elem from = tile->operand(0)->type.elem;
  if (code == Bitcast ? from != Elem::Ptr || tile->type.elem != Elem::Ptr : !is_index(from)) return std::nullopt;
  Affine form = code == ExtendS ? widened(tile->operand(0)) : affine(tile->operand(0));
  // Terms are read as signed numbers of their own width.
  if ((code == ExtendU || code == Truncate) && !form.terms.empty()) return std::nullopt;
  // An unsigned index wraps at zero, which is common, so it must be known not to get there.
  if (code == ExtendU && constant_bits(stays_within(form, tile->type.shape, 0, INT32_MAX)) != 1) return std::nullopt;
  if (code == ExtendS) form.exact.push_back(stays_within(form, tile->type.shape, INT32_MIN, INT32_MAX));
  form.base = builder_.make(code, tile->type.scalar(), {form.base});
  if (code != Truncate) return form;
  form.narrow.clear();
  for (Value*& stride : form.strides) stride = builder_.convert(builder_.convert(stride, Elem::I32), Elem::I64);
  return form;
}

Value* AffineAnalysis::same_view(const Op& view, Value* tile) {
  return builder_.make(view.code, tile->type.shaped(view.result()->type.shape), {tile}, view.attributes);
}

std::optional<Affine> AffineAnalysis::view(Value* tile) {
  const auto axes = source_axes(*tile->def);
  const Shape& from = tile->operand(0)->type.shape;
  if (!axes && without_unit_axes(from).size() != 1) return std::nullopt;
  const Shape steps = dense_strides(tile->type.shape);
  const auto viewed = [&](const Values& source) {
    Values strides;
    for (size_t axis = 0; axis < steps.size(); ++axis) {
      if (axes) {
        strides.push_back((*axes)[axis] < 0 ? builder_.index(0) : source[(*axes)[axis]]);
      } else {
        Value* step = builder_.index(tile->type.shape[axis] == 1 ? 0 : steps[axis]);
        strides.push_back(builder_.binary(Mul, source[innermost_axis(from)], step));
      }
    }
    return strides;
  };
  Affine form = affine(tile->operand(0));
  form.strides = viewed(form.strides);
  for (Access::Term& term : form.terms) term.offsets = same_view(*tile->def, term.offsets);
  for (Affine::Narrow& part : form.narrow) part.strides = viewed(part.strides);
  return form;
}

Box AffineAnalysis::box(Value* mask, const Shape& shape) {
  Box whole{builder_.constant({Elem::I1}, 1), Values(shape.size(), builder_.index(0))};
  for (const int64_t extent : shape) whole.end.push_back(builder_.index(extent));
  if (mask == nullptr) return whole;
  if (Value* flag = uniform_scalar(mask)) {
    whole.enabled = flag;
    return whole;
  }
  if (const auto found = known_boxes_.find(mask); found != known_boxes_.end()) return found->second;
  whole.rest = mask;
  ++depth_;
  const std::optional<Box> found = mask->def != nullptr && depth_ < kMaxDepth ? derive_box(mask) : std::nullopt;
  --depth_;
  return known_boxes_[mask] = found.value_or(whole);
}

std::optional<Box> AffineAnalysis::derive_box(Value* mask) {
  const Shape& shape = mask->type.shape;
  switch (mask->def->code) {
    case And:
    case Mul:
      return intersection(box(mask->operand(0), shape), box(mask->operand(1), shape));
    case Compare:
      return comparison(*mask->def);
    case Broadcast:
    case Reshape:
    case Transpose:
      return view_of_box(*mask->def);
    default:
      return std::nullopt;
  }
}

Box AffineAnalysis::intersection(Box left, const Box& right) {
  left.enabled = builder_.binary(And, left.enabled, right.enabled);
  merge(left.exact, right.exact);
  for (size_t axis = 0; axis < left.begin.size(); ++axis) {
    left.begin[axis] = builder_.binary(MaxS, left.begin[axis], right.begin[axis]);
    left.end[axis] = builder_.binary(MinS, left.end[axis], right.end[axis]);
  }
  if (right.rest != nullptr)
    left.rest = left.rest != nullptr ? builder_.binary(And, left.rest, right.rest) : right.rest;
  return left;
}

std::optional<Box> AffineAnalysis::comparison(const Op& compare) {
  const auto predicate = compare.mode<Predicate>();
  if (predicate < Predicate::Lt || predicate > Predicate::Ge) return std::nullopt;
  const bool swapped = predicate == Predicate::Gt || predicate == Predicate::Ge;
  const Affine low = affine(compare.operands[swapped ? 1 : 0]);
  const Affine high = affine(compare.operands[swapped ? 0 : 1]);
  if (!low.terms.empty() || !high.terms.empty()) return std::nullopt;
  const Shape& shape = compare.result()->type.shape;
  size_t axis = 0;
  int64_t slope = 0;
  for (size_t candidate = 0; candidate < shape.size(); ++candidate) {
    if (is_zero(low.strides[candidate]) && is_zero(high.strides[candidate])) continue;
    const auto step = constant_bits(builder_.binary(Sub, low.strides[candidate], high.strides[candidate]));
    const int64_t limit = (int64_t{1} << 30) / shape[candidate];
    if (!step || slope != 0 || *step > limit || *step < -limit) return std::nullopt;
    axis = candidate;
    slope = *step;
  }
  if (slope == 0) return std::nullopt;

  // The mask is slope * i < room, or slope * i <= room.
  const auto clamped = [&](Value* value, int64_t least, int64_t most) {
    return builder_.binary(MinS, builder_.binary(MaxS, value, builder_.index(least)), builder_.index(most));
  };
  Value* room = builder_.binary(low.base->type.elem == Elem::I32 ? Sub : SubSaturated,
                                builder_.convert(high.base, Elem::I64), builder_.convert(low.base, Elem::I64));
  const int64_t slack = predicate == Predicate::Le || predicate == Predicate::Ge ? 1 : 0;
  const int64_t size = std::abs(slope);
  const int64_t span = size * shape[axis];
  Box result = box(nullptr, shape);
  for (const Affine* side : {&low, &high}) {
    merge(result.exact, side->exact);
    if (side->base->type.elem == Elem::I32) result.exact.push_back(stays_within(*side, shape, INT32_MIN, INT32_MAX));
  }
  if (slope > 0) {
    Value* covered = builder_.binary(Add, clamped(room, -slack, span - slack), builder_.index(slack + size - 1));
    result.end[axis] = builder_.binary(DivS, covered, builder_.index(size));
  } else {
    Value* skipped = builder_.binary(Sub, builder_.index(size - slack), clamped(room, 1 - span - slack, 1 - slack));
    result.begin[axis] = builder_.binary(DivS, skipped, builder_.index(size));
  }
  return result;
}

std::optional<Box> AffineAnalysis::view_of_box(const Op& view) {
  const auto axes = source_axes(view);
  if (!axes) return std::nullopt;
  const Box source = box(view.operands[0], view.operands[0]->type.shape);
  Box result = box(nullptr, view.result()->type.shape);
  result.enabled = source.enabled;
  result.exact = source.exact;
  if (source.rest != nullptr) result.rest = same_view(view, source.rest);
  // A unit axis has stride 0, so it never has a bound to lose.
  for (size_t axis = 0; axis < axes->size(); ++axis) {
    if ((*axes)[axis] < 0) continue;
    result.begin[axis] = source.begin[(*axes)[axis]];
    result.end[axis] = source.end[(*axes)[axis]];
  }
  return result;
}

}  // namespace jumar::compiler
