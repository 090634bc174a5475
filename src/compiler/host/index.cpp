#include "compiler/host/index.h"

namespace jumar::host {

using ir::Shape;

Val Coordinate::spelled_out(int lanes) const {
  LlvmBuilder& b = *at.builder;
  const Val first = b.resize(at, Kind::I32);
  return step == 0 ? first : first + ramp(b, {Kind::I32, lanes}, step);
}

std::vector<Range> whole_box(LlvmBuilder& builder, const Shape& shape) {
  std::vector<Range> box;
  for (const int64_t extent : shape) box.push_back({builder.index(0), builder.index(extent)});
  return box;
}

Window dense_window(const Val& base, const ir::Type& type) {
  Window window{base, {}, whole_box(*base.builder, type.shape)};
  for (const int64_t stride : ir::dense_strides(type.shape)) {
    window.strides.push_back(base.builder->index(stride * byte_size(type.elem)));
  }
  return window;
}

Guard guard_of(LlvmBuilder& b, const std::vector<Range>& box, const Index& index) {
  Val row_inside = b.flag(true);
  if (index.whole) return {row_inside, [=] { return row_inside; }};
  const Coordinate* along = nullptr;
  Range run;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    const Coordinate& c = index.axes[axis];
    if (c.step != 0) {
      along = &c;
      run = box[axis];
      continue;
    }
    if (box[axis].begin.known != 0 && box[axis].begin.text != c.loop.begin.text)
      row_inside = row_inside & (c.at >= box[axis].begin);
    if (box[axis].end.text != c.loop.end.text) row_inside = row_inside & (c.at < box[axis].end);
  }
  if (along == nullptr) return {row_inside, [=] { return row_inside; }};

  const int lanes = index.lanes;
  const Range& loop = along->loop;
  const bool starts_inside = run.begin.known == 0 || run.begin.text == loop.begin.text;
  const bool ends_inside = run.end.text == loop.end.text && (loop.end - loop.begin).known.value_or(1) % lanes == 0;
  if (starts_inside && ends_inside) return {row_inside, [=] { return row_inside; }};
  // All but `at` is the same for a whole row, which leaves one comparison in the inner loop.
  const Val at = along->at;
  const Val end = select(row_inside, run.end, 0);
  const Val whole =
      starts_inside ? at <= end - lanes : below_unsigned(at - run.begin, at_least(end - run.begin - (lanes - 1), 0));
  return {whole, [=, &b] {
            const Val steps = ramp(b, {Kind::I32, lanes});
            const Val below_end = steps < b.resize(end - at, Kind::I32);
            return starts_inside ? below_end : below_end & (steps >= b.resize(run.begin - at, Kind::I32));
          }};
}

Val row_of(const Window& window, const Index& index) {
  Val pointer = window.base;
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    const Coordinate& c = index.axes[axis];
    if (c.step == 0) pointer = pointer.builder->offset(pointer, c.at * window.strides[axis]);
  }
  return pointer;
}

Lanes lanes_at(const Window& window, const Index& index) {
  LlvmBuilder& b = *window.base.builder;
  Lanes lanes{index.lanes, row_of(window, index), b.index(0), {}, guard_of(b, window.box, index)};
  for (size_t axis = 0; axis < window.strides.size(); ++axis) {
    if (index.axes[axis].step == 0) continue;
    lanes.step = window.strides[axis];
    lanes.pointer = b.offset(lanes.pointer, index.axes[axis].at * lanes.step);
  }
  return lanes;
}

Coordinate flattened(LlvmBuilder& b, const Index& index, const Shape& shape) {
  const Shape strides = ir::dense_strides(shape);
  Coordinate flat{b.index(0)};
  Val irregular;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Coordinate& c = index.axes[axis];
    if (shape[axis] == 1) continue;
    const Val part = c.at * strides[axis];
    if (c.at.is_vector()) {
      irregular = irregular ? irregular + part : part;
    } else {
      flat.at = flat.at + part;
      flat.step += c.step * strides[axis];
    }
  }
  return irregular ? Coordinate{irregular + flat.spelled_out(index.lanes)} : flat;
}

Index reshaped(LlvmBuilder& b, const Index& index, const Shape& from, const Shape& to) {
  Index result{{to.size(), {b.index(0), 0, {b.index(0), b.index(1)}}}, index.lanes, index.unchecked, index.whole};
  if (ir::without_unit_axes(from) == ir::without_unit_axes(to)) {
    size_t next = 0;
    for (size_t axis = 0; axis < to.size(); ++axis) {
      if (to[axis] == 1) continue;
      while (from[next] == 1) ++next;
      result.axes[axis] = index.axes[next++];
    }
    return result;
  }
  const Coordinate flat = flattened(b, index, from);
  if (ir::without_unit_axes(to).size() == 1) {
    result.axes[ir::innermost_axis(to)] = flat;
    return result;
  }
  const Val position = flat.step == 0 ? flat.at : flat.spelled_out(index.lanes);
  const Shape strides = ir::dense_strides(to);
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] != 1) result.axes[axis] = {position / strides[axis] % to[axis]};
  }
  return result;
}

void for_each_row(LlvmBuilder& b, const std::vector<Range>& box, int inner, const std::function<void(Index)>& body) {
  Index index;
  for (const Range& range : box) index.axes.push_back({range.begin, 0, range});
  const std::function<void(int)> descend = [&](int axis) {
    if (axis == std::ssize(box)) {
      body(index);
    } else if (axis == inner) {
      descend(axis + 1);
    } else {
      b.count(box[axis].begin, box[axis].end, 1, {}, [&](const Val& at, const Vals&) {
        index.axes[axis].at = at;
        descend(axis + 1);
        return Vals{};
      });
    }
  };
  descend(0);
}

Vals for_each_vector(LlvmBuilder& b, Index row, int inner, int lanes, const Vals& initial, const VectorStep& body) {
  if (inner < 0) return body(row, initial);
  const Range range = row.axes[inner].loop;
  row.lanes = lanes;
  return b.count(range.begin, range.end, lanes, initial, [&](const Val& at, const Vals& carried) {
    row.axes[inner] = {at, lanes > 1 ? 1 : 0, range};
    return body(row, carried);
  });
}

}  // namespace jumar::host
