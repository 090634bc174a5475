// Prints and assertions. The operands are a text, its length, the value, and for a print whether to use hexadecimal.
#include <fmt/format.h>

#include <cstdio>

#include "hivm/frame.h"

namespace jumar::hivm {
namespace {

const char* text_of(const Frame& frame) {
  return reinterpret_cast<const char*>(frame.word(0));  // NOLINT(performance-no-int-to-ptr)
}

// A scalar is a tile of no axes.
Tile shown_tile(const Frame& frame, const Step& step) {
  return step.operands[2].is_tile ? frame.tile(2) : Tile{.type = step.operands[2].type};
}

void print_value(Frame& frame, const Step& step) {
  const Tile shown = shown_tile(frame, step);
  const Type type = step.types.empty() ? shown.type : step.types[0];
  const char* elements = frame.read_as(2, shown, 0);
  std::string line = fmt::format("block {}{}", frame.core->identity.block, text_of(frame));
  for (int64_t k = 0; k < shown.count(); ++k) {
    const int64_t word = word_at(type, elements, k);
    line += k == 0 ? (line.ends_with(' ') ? "" : " ") : ", ";
    line += frame.word(3) != 0  ? fmt::format("{:#x}", zero_extended(type, word))
            : is_real(type)     ? fmt::format("{:f}", to_real(type, word))
            : is_unsigned(type) ? fmt::to_string(zero_extended(type, word))
                                : fmt::to_string(word);
  }
  line += '\n';
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);
}

void assert_value(Frame& frame, const Step& step) {
  const Tile shown = shown_tile(frame, step);
  const char* elements = frame.read_as(2, shown, 0);
  for (int64_t k = 0; k < shown.count(); ++k) {
    if (word_at(shown.type, elements, k) == 0) frame.fail("assertion failed: {}", text_of(frame));
  }
}

// On the chip these two open and flush the buffer for prints.
void unbuffered(Frame& /*frame*/, const Step& /*step*/) {}

constexpr auto kDebugRoutines = std::to_array<Routine>({
    {"print_ubuf", "ssTs", Pipe::S, print_value},
    {"print_gm", "ssTs", Pipe::S, print_value},
    {"print_scalar_ubuf", "ssss", Pipe::S, print_value},
    {"print_scalar_gm", "ssss", Pipe::S, print_value},
    {"assert_ubuf", "ssT|s", Pipe::S, assert_value},
    {"assert_gm", "ssT|s", Pipe::S, assert_value},
    {"assert_scalar_ubuf", "sss|s", Pipe::S, assert_value},
    {"assert_scalar_gm", "sss|s", Pipe::S, assert_value},
    {"init_debug", "|x", Pipe::S, unbuffered},
    {"finish_debug", "|x", Pipe::S, unbuffered},
});

}  // namespace

std::span<const Routine> debug_routines() { return kDebugRoutines; }

}  // namespace jumar::hivm
