// See streams.h.
#include <cstddef>

#include "compiler/host/emitter.h"

namespace jumar::host {

using namespace ir;

namespace {

constexpr int64_t kLine = 64;

}  // namespace

Val Emitter::forecast_field(const Op& access, size_t offset) {
  return scratch_at(streams_.slot(access) * static_cast<int64_t>(sizeof(Forecast)) + static_cast<int64_t>(offset));
}

// Takes the access's terms to be linear, going by their first two elements on each axis.
Window Emitter::guessed_window(const Op& op) {
  const Access access = Access::of(op);
  const Shape& shape = access.data->type.shape;
  Window window = window_of(access);
  in_nest(op, [&] {
    for (const Access::Term& term : access.terms) {
      const auto bytes = [&](const Index& at) { return b_.resize(evaluate(term.offsets, at), Kind::I64) * term.scale; };
      const Index corner{{shape.size(), {b_.index(0)}}};
      window.base = b_.offset(window.base, bytes(corner));
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (term.offsets->operand(0)->type.shape[axis] == 1) continue;
        Index next = corner;
        next.axes[axis].at = b_.index(1);
        window.strides[axis] = window.strides[axis] + (bytes(next) - bytes(corner));
      }
    }
  });
  return window;
}

void Emitter::update_forecast(const Op& op) {
  if (streams_.slot(op) < 0) return;
  const Access access = Access::of(op);
  const Shape& shape = access.data->type.shape;
  const Window window = access.terms.empty() ? window_of(access) : guessed_window(op);
  Val start = b_.cast("ptrtoint", window.base, Kind::I64);
  Val pitch = b_.index(0);
  Val rows = b_.index(1);
  Val row_bytes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Val count = window.box[axis].end - window.box[axis].begin;
    start = start + window.box[axis].begin * window.strides[axis];
    if (axis == innermost_axis(shape)) {
      row_bytes = count * window.strides[axis];
    } else {
      rows = rows * count;
      if (shape[axis] > 1) pitch = window.strides[axis];
    }
  }
  if (!moves_runs(op))
    rows = select(equal(window.strides[innermost_axis(shape)], byte_size(access.data->type.elem)), rows, 0);
  b_.call("jumar_forecast", {},
          {forecast_field(op, 0), start, pitch, rows, row_bytes, b_.index(streams_.only_moves(op) ? 1 : 0)});
}

// Prefetches the part of each forecast tile that corresponds to this vector of the nest.
void Emitter::prefetch(const Shape& shape, const Index& index) {
  for (const Op* access : streams_.prefetched_by(*nest_.op)) {
    const auto field = [&](size_t offset) { return b_.load_invariant({Kind::I64}, forecast_field(*access, offset)); };
    Val row = b_.cast("inttoptr", field(offsetof(Forecast, start)), Kind::Ptr);
    Val row_number = b_.index(0);
    const int inner = innermost_axis(shape);
    for (int axis = 0; axis < inner; ++axis) row_number = row_number + index.axes[axis].at;
    row = b_.offset(row, row_number * field(offsetof(Forecast, pitch)));
    const int64_t size = byte_size(Access::of(*access).data->type.elem);
    const Val end =
        select(row_number < field(offsetof(Forecast, rows)), field(offsetof(Forecast, row_bytes)) / size, 0);
    const Val& at = index.axes[inner].at;
    b_.when(index.whole ? b_.flag(true) : at < end, Odds::Even, [&] {
      const auto number = [&](int64_t value) { return b_.integer({Kind::I32}, value); };
      // A short row that is not aligned ends in one more line.
      const int64_t bytes = index.lanes * size;
      for (int64_t line = 0; line < bytes + (index.lanes >= shape[inner] ? kLine : 0); line += kLine) {
        const Val address = b_.offset(b_.offset(row, at * size), b_.index(std::min(line, bytes - 1)));
        b_.call("llvm.prefetch.p0", {}, {address, number(0), number(3), number(1)});  // to read, all levels, data
      }
    });
  }
}

}  // namespace jumar::host
