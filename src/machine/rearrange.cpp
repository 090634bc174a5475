// Vector instructions that move elements without changing them.
#include "machine/repeats.h"
#include "runtime/routines.h"

namespace jumar::machine {
namespace {

template <class T>
void gather_run(Core& core, void* to, const char* from, const uint32_t* offsets, int64_t count, Mask mask) {
  const Window& ub = core.window(Space::Ub);
  for (int64_t k = 0; k < count; ++k) {
    const char* element = from + static_cast<int32_t>(offsets[k]);
    if (ub.holds(element)) {
      std::memcpy(static_cast<T*>(to) + k, element, sizeof(T));
    } else if ((mask >> k % 128 & 1) != 0) {
      core.fail("the offset of element {} is {} bytes, which is outside UB", k, offsets[k]);
    }
  }
}

}  // namespace

void gather(Type type, const Lanes& lanes, const Operand& to, const void* from, const uint32_t* offsets) {
  Core& core = Core::current();
  const Repeats repeats(core, lanes, type);
  if (repeats.count == 0) return;
  core.require_ub(from, 0, "the source", 1);
  core.require_ub(offsets, 4 * repeats.total(), "the tensor of offsets");
  const Strided out(core, repeats, to, type, "the destination");
  const Mask mask = repeats.is_prefix() ? ~Mask{0} : repeats.mask;
  for_each_run(repeats, out, out, out, [&](void* run, Source, Source, int64_t count, int64_t first) {
    (bits_in(type) == 16 ? gather_run<uint16_t> : gather_run<uint32_t>)(core, run, static_cast<const char*>(from),
                                                                        offsets + first, count, mask);
  });
}

void gather_blocks(const Operand& to, const void* from, const uint32_t* offsets, int64_t repeats) {
  Core& core = Core::current();
  if (core.identity.is_cube || repeats == 0) return;
  core.require_ub(offsets, repeats * kBlockBytes, "the tensor of offsets");
  for (int64_t k = 0; k < 8 * repeats; ++k) {
    char* out = static_cast<char*>(to.data) + (k / 8 * to.repeat_stride + k % 8 * to.block_stride) * kBlockBytes;
    const char* block = static_cast<const char*>(from) + offsets[k];
    core.require_ub(out, kBlockBytes, "the destination");
    core.require_ub(block, kBlockBytes, "a block of the source");
    std::memmove(out, block, kBlockBytes);
  }
}

void spread(Type type, const Operand& to, const void* from, int64_t repeats) {
  Core& core = Core::current();
  if (core.identity.is_cube || repeats == 0) return;
  const int64_t block_pitch = std::max(to.block_stride, 1U) * kBlockBytes,
                repeat_pitch = to.repeat_stride * kBlockBytes;
  core.require_ub(from, bytes_of(type, 8 * repeats), "the source");
  core.require_ub(to.data, (repeats - 1) * repeat_pitch + 7 * block_pitch + kBlockBytes, "the destination");
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    std::array<uint32_t, 8> words{};
    for (int64_t k = 0; k < 8; ++k) {
      words[k] = bits_in(type) == 16 ? static_cast<const uint16_t*>(from)[8 * repeat + k] * 0x10001U
                                     : static_cast<const uint32_t*>(from)[8 * repeat + k];
    }
    for (int64_t k = 0; k < 8; ++k) {
      std::fill_n(reinterpret_cast<uint32_t*>(static_cast<char*>(to.data) + repeat * repeat_pitch + k * block_pitch), 8,
                  words[k]);
    }
  }
}

void transpose(Type type, void* to, const void* from, int64_t batch, int64_t rows, int64_t columns) {
  Core& core = Core::current();
  if (core.identity.is_cube) return;
  const int64_t size = bytes_of(type), bytes = rows * columns * size;
  core.require_ub(to, batch * bytes, "the destination");
  core.require_ub(from, batch * bytes, "the source");
  // One fractal may be transposed in place.
  std::array<char, kFractalBytes + kSlack> saved{};
  if (batch * bytes <= kFractalBytes) from = std::memcpy(saved.data(), from, batch * bytes);
  for (int64_t item = 0; item < batch; ++item) {
    jumar_transpose(static_cast<char*>(to) + item * bytes, rows * size, static_cast<const char*>(from) + item * bytes,
                    columns * size, rows, columns, size);
  }
}

void transpose_blocks(Type type, const uint64_t* to, const uint64_t* from, bool to_high, bool from_high) {
  Core& core = Core::current();
  if (core.identity.is_cube) return;
  const auto block = [&](uint64_t address, const char* role) {
    auto* data = reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
    core.require_ub(data, kBlockBytes, role);
    return data;
  };
  const int64_t size = bytes_of(type), taken = size == 1 ? 16 : kBlockBytes;
  std::array<char, kFractalBytes + kSlack> rows{}, columns{};
  for (int64_t k = 0; k < 16; ++k)
    std::memcpy(&rows[k * taken], block(from[k], "a source") + (size == 1 && from_high ? 16 : 0), taken);
  jumar_transpose(columns.data(), 16 * size, rows.data(), taken, 16, taken / size, size);
  for (int64_t k = 0; k < 16; ++k)
    std::memcpy(block(to[k], "a destination") + (size == 1 && to_high ? 16 : 0), &columns[k * taken], taken);
}

}  // namespace jumar::machine
