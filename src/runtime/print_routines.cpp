// tl.device_print, in the format that Triton has on a GPU.
#include <fmt/format.h>

#include <bit>
#include <cstdio>
#include <cstring>

#include "runtime/routines.h"
#include "runtime/worker.h"

namespace jumar {
namespace {

std::string program_of(const Frame& frame) {
  return fmt::format("pid ({}, {}, {})", frame.program[0], frame.program[1], frame.program[2]);
}

const std::string& prefix_of(Frame* frame, int32_t site) { return Worker::of(frame).kernel().sites[site].text; }

std::string position_text(int64_t position, const int64_t* shape, int64_t rank) {
  std::string text;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const size_t width = std::to_string(shape[axis] - 1).size();
    text.insert(0, fmt::format("{}{:{}}", axis > 0 ? ", " : "", position % shape[axis], width));
    position /= shape[axis];
  }
  return text;
}

std::string value_text(const char* data, Elem elem, bool is_signed, bool hex) {
  uint64_t bits = 0;
  std::memcpy(&bits, data, byte_size(elem));
  if (hex) return fmt::format("0x{:0{}x}", bits, 2 * byte_size(elem));
  if (elem == Elem::Ptr) return fmt::format("{:#x}", bits);
  if (elem == Elem::F64) return fmt::format("{:f}", std::bit_cast<double>(bits));
  if (elem == Elem::F32) return fmt::format("{:f}", std::bit_cast<float>(static_cast<uint32_t>(bits)));
  return is_signed ? std::to_string(wrap_to_bits(bits, info(elem).bits)) : std::to_string(bits);
}

// In one piece, so that programs do not mix their lines.
void emit(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace
}  // namespace jumar

void jumar_print_text(jumar::Frame* frame, int32_t site) {
  jumar::emit(fmt::format("{}{}\n", jumar::program_of(*frame), jumar::prefix_of(frame, site)));
}

void jumar_print_tile(jumar::Frame* frame, int32_t site, const char* data, const int64_t* shape, int64_t rank,
                      int64_t elem, int64_t is_signed, int64_t hex) {
  using namespace jumar;
  const auto type = static_cast<Elem>(elem);
  int64_t count = 1;
  for (int64_t axis = 0; axis < rank; ++axis) count *= shape[axis];
  std::string text;
  for (int64_t k = 0; k < count; ++k) {
    text += fmt::format("{} idx ({}){}{}\n", program_of(*frame), position_text(k, shape, rank), prefix_of(frame, site),
                        value_text(data + k * byte_size(type), type, is_signed != 0, hex != 0));
  }
  emit(text);
}
