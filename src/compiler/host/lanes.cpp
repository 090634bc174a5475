#include "compiler/host/lanes.h"

#include <algorithm>

namespace jumar::host {
namespace {

int64_t size_of(const Val& value) { return bits_of(value.type.kind) / 8; }

bool has_masked_moves(const Val& value) {
  const Isa isa = value.builder->target().isa;
  return isa == Isa::Avx512 || (isa == Isa::Avx2 && size_of(value) >= 4);
}

bool has_gathers(const Val& value) { return value.builder->target().isa == Isa::Avx512 && size_of(value) >= 4; }

// Without masked instructions, LLVM would write a branch for each lane. The runtime's loop keeps the code small.
void move_in_runtime(const Val& to, const Val& from, const Val& mask, int64_t size) {
  LlvmBuilder& b = *to.builder;
  const int count = mask.type.lanes;
  const int padded = std::max(count, 8);
  const Val wide = b.shuffle(mask, b.integer(mask.type, 0), padded, [&](int k) { return std::min(k, count); });
  const Val bits = b.cast("zext", b.bitcast(wide, {integer_kind(padded)}), Kind::I64);
  b.call("jumar_move_lanes", {}, {to, from, bits, b.index(size)});
}

// Without AVX-512, a masked move is slow even if no lane is on, as happens all through a tile's padding.
Val is_worth_moving(const Val& mask) {
  LlvmBuilder& b = *mask.builder;
  return b.target().isa == Isa::Avx512 ? b.flag(true) : b.any(mask);
}

Val load_run(const Val& pointer, const Val& mask, const Val& other) {
  LlvmBuilder& b = *pointer.builder;
  if (mask.known == 1) return b.load(other.type, pointer);
  if (has_masked_moves(other)) return b.masked_load(pointer, mask, other);
  const auto staged = [&] {
    const Val staging = b.staging();
    b.store(other, staging);
    move_in_runtime(staging, pointer, mask, size_of(other));
    return Vals{b.load(other.type, staging)};
  };
  return b.branch(is_worth_moving(mask), Odds::Even, staged, [&] { return Vals{other}; })[0];
}

void store_run(const Val& pointer, const Val& mask, const Val& value) {
  LlvmBuilder& b = *pointer.builder;
  if (mask.known == 1) {
    b.store(value, pointer);
    return;
  }
  b.when(is_worth_moving(mask), Odds::Even, [&] {
    if (has_masked_moves(value)) {
      b.masked_store(value, pointer, mask);
    } else {
      const Val staging = b.staging();
      b.store(value, staging);
      move_in_runtime(pointer, staging, mask, size_of(value));
    }
  });
}

// Runs `move` with a full mask where the box allows, as that is the common case, and else with the real one.
Vals guarded(const Lanes& lanes, const std::function<Vals(const Val& mask)>& move) {
  LlvmBuilder& b = *lanes.pointer.builder;
  const Guard& guard = lanes.guard;
  const Ty type{Kind::I1, lanes.count};
  const auto masked = [&] { return move(b.splat(guard.mask(), lanes.count)); };
  if (guard.rest) return masked();
  return b.branch(guard.whole, Odds::Likely, [&] { return move(b.integer(type, 1)); }, masked);
}

// For moves whose code is long. AVX-512 masks them at no cost, so there one version is enough.
Vals guarded_if_dear(const Lanes& lanes, const std::function<Vals(const Val& mask)>& move) {
  LlvmBuilder& b = *lanes.pointer.builder;
  return b.target().isa == Isa::Avx512 ? move(b.splat(lanes.guard.mask(), lanes.count)) : guarded(lanes, move);
}

// Where gathers are made of scalar moves, lanes that are off go to a harmless address, which needs no branches.
Val pointers_or_dummy(const Val& pointers, const Val& mask) {
  return mask.known == 1 ? pointers : select(mask, pointers, mask.builder->staging());
}

Val gather(const Val& pointers, const Val& mask, const Val& other) {
  LlvmBuilder& b = *mask.builder;
  if (has_gathers(other)) return b.masked_load(pointers, mask, other);
  return select(mask, b.masked_load(pointers_or_dummy(pointers, mask), b.integer(mask.type, 1), other), other);
}

void scatter(const Val& pointers, const Val& mask, const Val& value) {
  LlvmBuilder& b = *mask.builder;
  if (has_gathers(value)) {
    b.masked_store(value, pointers, mask);
  } else {
    b.masked_store(value, pointers_or_dummy(pointers, mask), b.integer(mask.type, 1));
  }
}

// The lanes' distances from their pointer, kept in 32 bits where they came so.
class Offsets {
 public:
  explicit Offsets(const Lanes& lanes) : pointer_(lanes.pointer), units_(lanes.spread), scale_(lanes.scale) {
    if (!lanes.spread) step_ = lanes.step;
    if (lanes.spread && lanes.step.known == 0) return;
    const Val steps = ramp(*lanes.step.builder, {Kind::I64, lanes.count}) * lanes.step;
    units_ = lanes.spread ? steps + bytes(units_) : steps;
    scale_ = 1;
  }

  [[nodiscard]] Val pointers() const { return pointer_.builder->offset(pointer_, bytes(units_)); }
  [[nodiscard]] Val first() const {
    return pointer_.builder->offset(pointer_, bytes(pointer_.builder->extract(units_, 0)));
  }

  // Computed offsets such as `i % n` are mostly runs, and `i // n` mostly one address. Both beat a gather by far.
  [[nodiscard]] Val follow(int64_t step, const Val& mask) const {
    LlvmBuilder& b = *mask.builder;
    if (step_) return equal(step_, step);
    if (step % scale_ != 0 || units_.type.kind < Kind::I32) return b.flag(false);
    return b.all(equal(units_, ramp(b, units_.type, step / scale_) + b.extract(units_, 0)) | invert(mask));
  }

 private:
  [[nodiscard]] Val bytes(const Val& units) const { return units.builder->resize(units, Kind::I64) * scale_; }

  Val pointer_, units_;
  int64_t scale_;
  Val step_;  // if the lanes are evenly spaced
};

Val load_one(const Val& pointer, const Val& mask, const Val& other) {
  LlvmBuilder& b = *mask.builder;
  const Val value = b.branch(
      b.any(mask), Odds::Even, [&] { return Vals{b.load({other.type.kind}, pointer)}; },
      [&] { return Vals{like(other, 0)}; })[0];
  return select(mask, value, other);
}

// Evenly spaced lanes that are all on need no vector of addresses.
bool is_better_one_by_one(const Lanes& lanes, const Val& mask, const Val& value) {
  return mask.known == 1 && !lanes.spread && !has_gathers(value);
}

Val load_one_by_one(const Lanes& lanes, Val value) {
  LlvmBuilder& b = *value.builder;
  for (int k = 0; k < lanes.count; ++k)
    value = b.insert(value, b.load({value.type.kind}, b.offset(lanes.pointer, lanes.step * k)), k);
  return value;
}

void store_one_by_one(const Lanes& lanes, const Val& value) {
  LlvmBuilder& b = *value.builder;
  for (int k = 0; k < lanes.count; ++k) b.store(b.extract(value, k), b.offset(lanes.pointer, lanes.step * k));
}

// Two runs that overlap by one element, so that nothing past the last lane is read.
Val load_every_other(const Lanes& lanes, const Val& other) {
  LlvmBuilder& b = *other.builder;
  const Val high = b.load(other.type, b.offset(lanes.pointer, b.index((lanes.count - 1) * size_of(other))));
  return b.shuffle(b.load(other.type, lanes.pointer), high, lanes.count,
                   [&](int k) { return 2 * k + (2 * k < lanes.count ? 0 : 1); });
}

Val load_scattered(const Lanes& lanes, const Val& mask, const Val& other) {
  LlvmBuilder& b = *other.builder;
  const Offsets offsets(lanes);
  const auto general = [&] {
    return Vals{is_better_one_by_one(lanes, mask, other) ? load_one_by_one(lanes, other)
                                                         : gather(offsets.pointers(), mask, other)};
  };
  const Val first = offsets.first();
  const auto run = [&] { return Vals{load_run(first, mask, other)}; };
  const auto one = [&] { return Vals{b.splat(load_one(first, mask, other), lanes.count)}; };
  return b.branch(offsets.follow(size_of(other), mask), Odds::Even, run,
                  [&] { return b.branch(offsets.follow(0, mask), Odds::Even, one, general); })[0];
}

Val load_bytes(const Lanes& lanes, const Val& given) {
  LlvmBuilder& b = *given.builder;
  if (lanes.count == 1 || (!lanes.spread && lanes.step.known == 0))
    return load_one(lanes.pointer, lanes.guard.mask(), given);
  const Val other = b.splat(given, lanes.count);
  const int64_t size = size_of(other);
  const auto step = lanes.spread ? std::nullopt : lanes.step.known;
  if (step == size) {
    return guarded(lanes, [&](const Val& mask) { return Vals{load_run(lanes.pointer, mask, other)}; })[0];
  }
  if (step == -size) {
    const Val last = b.offset(lanes.pointer, lanes.step * (lanes.count - 1));
    return guarded(lanes,
                   [&](const Val& mask) { return Vals{reversed(load_run(last, reversed(mask), reversed(other)))}; })[0];
  }
  if (step == 2 * size) {
    return guarded(lanes, [&](const Val& mask) {
      if (mask.known == 1 && b.target().isa != Isa::Avx512) return Vals{load_every_other(lanes, other)};
      if (!has_masked_moves(other)) return Vals{load_scattered(lanes, mask, other)};
      const Val pairs = load_run(lanes.pointer, interleaved(mask, b.integer(mask.type, 0)), interleaved(other, other));
      return Vals{lanes_of(pairs, 0, lanes.count, 2)};
    })[0];
  }
  return guarded_if_dear(lanes, [&](const Val& mask) { return Vals{load_scattered(lanes, mask, other)}; })[0];
}

void store_scattered(const Lanes& lanes, const Val& mask, const Val& value) {
  LlvmBuilder& b = *value.builder;
  const Offsets offsets(lanes);
  const Val is_run = offsets.follow(size_of(value), mask);
  b.branch(
      is_run, Odds::Even,
      [&] {
        store_run(offsets.first(), mask, value);
        return Vals{};
      },
      [&] {
        is_better_one_by_one(lanes, mask, value) ? store_one_by_one(lanes, value)
                                                 : scatter(offsets.pointers(), mask, value);
        return Vals{};
      });
}

}  // namespace

Val ramp(LlvmBuilder& builder, Ty type, int64_t step) {
  return step == 0 ? builder.integer(type, 0) : builder.sequence(type, [&](int k) { return k * step; });
}

Val lanes_of(const Val& vector, int first, int count, int step) {
  if (vector.known) return vector.builder->integer({vector.type.kind, count}, *vector.known);
  return vector.builder->shuffle(vector, vector, count, [&](int k) { return first + k * step; });
}

Val reversed(const Val& vector) { return lanes_of(vector, vector.type.lanes - 1, vector.type.lanes, -1); }

Val interleaved(const Val& even, const Val& odd) {
  const int count = even.type.lanes;
  if (even.known && even.known == odd.known) return lanes_of(even, 0, 2 * count);
  return even.builder->shuffle(even, odd, 2 * count, [&](int k) { return k / 2 + k % 2 * count; });
}

Val load_lanes(const Lanes& lanes, const Val& other) {
  return from_memory(load_bytes(lanes, to_memory(other)), other.type.kind);
}

void store_lanes(const Lanes& lanes, const Val& given) {
  LlvmBuilder& b = *given.builder;
  const Val value = b.splat(to_memory(given), lanes.count);
  const int64_t size = size_of(value);
  const auto step = lanes.spread ? std::nullopt : lanes.step.known;
  if (lanes.count == 1) {
    b.when(lanes.guard.mask(), Odds::Even, [&] { b.store(value, lanes.pointer); });
  } else if (step == size || step == -size || (step == 2 * size && b.target().isa == Isa::Avx512)) {
    // AVX2's masked store is slower than scalar ones on AMD's cores before Zen 4.
    guarded(lanes, [&](const Val& mask) {
      if (step == size) {
        store_run(lanes.pointer, mask, value);
      } else if (step == -size) {
        store_run(b.offset(lanes.pointer, lanes.step * (lanes.count - 1)), reversed(mask), reversed(value));
      } else {
        store_run(lanes.pointer, interleaved(mask, b.integer(mask.type, 0)), interleaved(value, value));
      }
      return Vals{};
    });
  } else {
    guarded_if_dear(lanes, [&](const Val& mask) {
      store_scattered(lanes, mask, value);
      return Vals{};
    });
  }
}

}  // namespace jumar::host
