#include "hivm/frame.h"

#include <algorithm>
#include <atomic>
#include <cmath>

namespace jumar::hivm {
namespace {

// More than any memory holds, and small enough that sums of extents do not overflow.
constexpr int64_t kFarthest = int64_t{1} << 56;

struct Extent {
  char* start;
  int64_t bytes;
};

Extent extent_of(const Tile& tile) {
  int64_t low = std::clamp(tile.offset, -kFarthest, kFarthest), high = low;
  for (int axis = 0; axis < tile.rank; ++axis) {
    const __int128 reach = static_cast<__int128>(tile.sizes[axis] - 1) * tile.strides[axis];
    (reach < 0 ? low : high) += static_cast<int64_t>(std::clamp<__int128>(reach, -kFarthest, kFarthest));
  }
  if (tile.type == Type::Bool) return {tile.base + (low >> 3), (high >> 3) - (low >> 3) + 1};
  return {tile.base + low * bytes_of(tile.type), (high - low + 1) * bytes_of(tile.type)};
}

void move_run(Type type, char* to, int64_t to_step, const char* from, int64_t from_step, int64_t count) {
  if (to_step == 1 && from_step == 1) {
    std::memmove(to, from, count * bytes_of(type));
    return;
  }
  by_width(type, [&]<class T>(T) {
    constexpr auto kSize = static_cast<int64_t>(sizeof(T));
    for (int64_t k = 0; k < count; ++k) std::memcpy(to + k * to_step * kSize, from + k * from_step * kSize, kSize);
  });
}

int64_t combined(machine::Atomic how, Type type, int64_t old, int64_t given) {
  const bool is_max = how == machine::Atomic::Max;
  if (!is_real(type)) {
    if (how == machine::Atomic::Add) return old + given;
    const bool is_less = is_unsigned(type) ? zero_extended(type, old) < zero_extended(type, given) : old < given;
    return is_less == is_max ? given : old;
  }
  const double a = to_real(type, old), b = to_real(type, given);
  if (how == machine::Atomic::Add) return from_real(type, a + b);
  return std::isnan(b) || (is_max ? a < b : b < a) ? given : old;
}

}  // namespace

void Frame::touch(const Tile& region, bool is_write) {
  if (region.count() == 0) return;
  const auto [start, bytes] = extent_of(region);
  check({start, region.space}, bytes, is_write);
}

void Frame::check(machine::Place start, int64_t bytes, bool is_write) {
  if (start.space != Space::Gm && (start.space == Space::Ub) == core->identity.is_cube) {
    fail("{} uses {}, which this kind of core lacks", step->name, name_of(start.space));
  }
  core->require(start, bytes, is_write ? "the destination" : "the source", is_write, 1);
  if (start.space == Space::Gm) core->note_global(polling > 0 && !is_write ? start.data : nullptr);
}

char* Frame::scratch(int area, Type type, int64_t count) {
  // No routine works on more than an on-chip memory holds, which may be a bit per element.
  if (count > 8 * static_cast<int64_t>(core->window(Space::L1).bytes)) {
    fail("{} is given {} elements, more than the chip holds", step->name, count);
  }
  const auto bytes = static_cast<size_t>(bytes_of(type, std::max<int64_t>(count, 0)) + machine::kSlack);
  if (areas_[area].size() < bytes) areas_[area].resize(bytes);
  return areas_[area].data();
}

const char* Frame::read(const Tile& from, int area) {
  if (from.type == Type::Bool || !from.is_dense()) return read_copy(from, area);
  touch(from, false);
  return from.start();
}

char* Frame::read_copy(const Tile& from, int area) {
  touch(from, false);
  char* elements = scratch(area, from.type, from.count());
  char* next = elements;
  for_each_run(from, [&](int64_t offset, int64_t count, int64_t stride) {
    if (from.type != Type::Bool) {
      move_run(from.type, next, 1, from.base + offset * bytes_of(from.type), stride, count);
    } else {
      for (int64_t k = 0, bit = offset; k < count; ++k, bit += stride) next[k] = from.base[bit >> 3] >> (bit & 7) & 1;
    }
    next += bytes_of(from.type, count);
  });
  return elements;
}

const char* Frame::read_as(size_t index, const Tile& like, int area) {
  if (step->operands[index].is_tile) {
    if (tile(index).rank != like.rank) fail("the operands of {} differ in rank", step->name);
    return read(tile(index).stretched_to(like), area);
  }
  const int64_t value = word(index);
  char* elements = scratch(area, step->operands[index].type, like.count());
  by_width(step->operands[index].type,
           [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(elements), like.count(), static_cast<T>(value)); });
  return elements;
}

void Frame::write(const Tile& to, const char* elements) {
  if (to.count() == 0) return;
  touch(to, true);
  if (!to.is_dense() && core->window(to.space).holds(elements)) {  // the two may overlap
    char* staged = scratch(kAreas, to.type, to.count());
    elements = static_cast<char*>(std::memcpy(staged, elements, bytes_of(to.type, to.count())));
  }
  for_each_run(to, [&](int64_t offset, int64_t count, int64_t stride) {
    if (to.type != Type::Bool) {
      move_run(to.type, to.base + offset * bytes_of(to.type), stride, elements, 1, count);
    } else {
      for (int64_t k = 0, bit = offset; k < count; ++k, bit += stride) {
        char& byte = to.base[bit >> 3];
        byte = static_cast<char>((byte & ~(1 << (bit & 7))) | (elements[k] & 1) << (bit & 7));
      }
    }
    elements += bytes_of(to.type, count);
  });
}

// Other ranks are other processes, so a lock would not do.
void Frame::write(const Tile& to, const char* elements, machine::Atomic how) {
  if (how == machine::Atomic::None) return write(to, elements);
  if (bytes_of(to.type) == 8) fail("this chip has no atomic store of {}", name_of(to.type));
  if (reinterpret_cast<uintptr_t>(to.start()) % bytes_of(to.type) != 0) fail("this atomic store is misaligned");
  touch(to, true);
  by_width(to.type, [&]<class T>(T) {
    int64_t next = 0;
    for_each_run(to, [&](int64_t offset, int64_t count, int64_t stride) {
      for (int64_t k = 0; k < count; ++k) {
        const std::atomic_ref<T> place(reinterpret_cast<T*>(to.base)[offset + k * stride]);
        const int64_t given = word_at(to.type, elements, next++);
        T old = place.load(std::memory_order_relaxed);
        while (!place.compare_exchange_weak(old, static_cast<T>(combined(how, to.type, wrap(to.type, old), given)))) {
        }
      }
    });
  });
}

void Frame::fill(const Tile& to, int64_t word) {
  char* elements = scratch(kAreas, to.type, to.count());
  by_width(to.type, [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(elements), to.count(), static_cast<T>(word)); });
  write(to, elements);
}

}  // namespace jumar::hivm
