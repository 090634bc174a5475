#include "ascendc/debug.h"

#include <fmt/format.h>
#include <fmt/printf.h>

#include <cstring>

#include "machine/core.h"

namespace jumar::ascendc {
namespace {

std::string plain(const Printed& printed) {
  if (printed.type == Type::F64) return fmt::to_string(printed.real());
  if (printed.is_real()) return fmt::to_string(static_cast<float>(printed.real()));
  return printed.type == Type::U64 ? fmt::to_string(printed.value.bits) : fmt::to_string(printed.whole());
}

// `flags` is what stands between the % and the length.
std::string format_one(const std::string& flags, char conversion, const Printed& printed) {
  if (conversion == 's' && printed.type == Type::Other)
    return fmt::sprintf("%" + flags + "s", printed.value.as<const char*>());
  if (conversion == 'p') return fmt::format("{:#x}", printed.value.bits);
  if (std::strchr("fFeEgGaA", conversion) != nullptr) return fmt::sprintf("%" + flags + conversion, printed.real());
  if (printed.is_real() || std::strchr("diuxXoc", conversion) == nullptr) return plain(printed);
  return fmt::sprintf("%" + flags + conversion, printed.whole());
}

int write(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  return static_cast<int>(text.size());
}

}  // namespace

double Printed::real() const {
  if (type == Type::F16) return value.as<Half>();
  if (type == Type::BF16) return value.as<BFloat16>();
  return type == Type::F32 ? value.as<float>() : type == Type::F64 ? value.as<double>() : static_cast<double>(whole());
}

int64_t Printed::whole() const {
  if (type == Type::F16 || type == Type::BF16)
    return static_cast<int64_t>(type == Type::F16 ? float{value.as<Half>()} : float{value.as<BFloat16>()});
  if (is_real()) return static_cast<int64_t>(type == Type::F32 ? value.as<float>() : value.as<double>());
  const bool is_signed = type == Type::I4 || type == Type::I8 || type == Type::I16 || type == Type::I32;
  const int64_t spare = is_signed ? 64 - bits_in(type) : 0;
  return static_cast<int64_t>(value.bits << spare) >> spare;
}

int print(const char* format, const Printed* values, size_t count) {
  std::string text;
  for (const Printed* const end = values + count; *format != 0; ++format) {
    const size_t flags = *format == '%' ? std::strspn(format + 1, "-+ #0123456789.") : 0;
    const char* conversion = format + 1 + flags + std::strspn(format + 1 + flags, "hlLzjt");
    if (*format != '%' || *conversion == 0 || (*conversion != '%' && values == end)) {
      text += *format;
      continue;
    }
    text += *conversion == '%' ? "%" : format_one({format + 1, flags}, *conversion, *values++);
    format = conversion;
  }
  return write(text);
}

void dump(machine::Place from, Type type, uint32_t label, uint32_t count, const AscendC::ShapeInfo* shape) {
  machine::Core& core = machine::Core::current();
  if (from.space != machine::Space::Gm && (from.space == machine::Space::Ub) == core.identity.is_cube) return;
  core.require(from, bytes_of(type, count), "the tensor", false, 1);
  std::string text = fmt::format("DumpTensor: desc={}, block={}, data_type={}, position={}, dump_size={}\n[", label,
                                 core.identity.block, name_of(type), name_of(from.space), count);
  const uint32_t row =
      shape != nullptr && shape->shapeDim > 1 ? std::max(shape->shape[shape->shapeDim - 1], 1U) : UINT32_MAX;
  for (uint32_t k = 0; k < count; ++k) {
    Printed element{type, {}};
    std::memcpy(&element.value, static_cast<const char*>(from.data) + k * bits_in(type) / 8, bytes_of(type));
    if (type == Type::I4) element.value.bits >>= k % 2 * 4;
    text += k == 0 ? "" : k % row == 0 ? ",\n " : ", ";
    text += plain(element);
  }
  write(text + "]\n");
}

}  // namespace jumar::ascendc
