// The type and mode rules of Cast and Fixpipe.
#include "ascendc/convert.h"

#include <array>
#include <cstring>

#include "ascendc/cube.h"

namespace jumar::ascendc {

void refuse_rounding(Type to, Type from, AscendC::RoundMode mode, unsigned allowed) {
  static constexpr std::array kNames{"CAST_NONE",  "CAST_RINT",  "CAST_FLOOR", "CAST_CEIL",
                                     "CAST_ROUND", "CAST_TRUNC", "CAST_ODD"};
  std::array<char, 128> choices{};
  for (size_t k = 0; k < kNames.size(); ++k) {
    if ((allowed >> k & 1) != 0) std::strcat(std::strcat(choices.data(), choices[0] != 0 ? ", " : ""), kNames[k]);
  }
  machine::fail("this chip has no Cast from %s to %s with %s; it has %s", name_of(from), name_of(to),
                kNames.at(static_cast<size_t>(mode)), choices.data());
}

void fixpipe(machine::Place to, Type to_type, machine::Place from, Type from_type, const void* scales,
             const AscendC::FixpipeParamsV220& params, bool in_rows) {
  const bool per_column = params.quantPre == VDEQF16 || params.quantPre == VQF322B8_PRE || params.quantPre == VREQ8;
  const bool from_float = from_type == Type::F32;
  const bool fits = params.quantPre == NoQuant    ? to_type == from_type
                    : params.quantPre == F322F16  ? from_float && to_type == Type::F16
                    : params.quantPre == F322BF16 ? from_float && to_type == Type::BF16
                    : params.quantPre == DEQF16 || params.quantPre == VDEQF16
                        ? !from_float && to_type == Type::F16
                        : bits_in(to_type) == 8 && from_float == (params.quantPre < REQ8);
  if (!fits)
    machine::fail("quantPre does not convert %s to %s; F322F16 and F322BF16 narrow a float", name_of(from_type),
                  name_of(to_type));
  if (per_column && scales == nullptr) machine::fail("this quantPre needs a tensor of scales");
  const int64_t size = bytes_of(to_type);
  const int64_t panel_columns = in_rows ? 0 : size == 1 ? 32 : params.isChannelSplit ? 8 : 16;
  const auto* words = per_column                  ? static_cast<const uint64_t*>(scales)
                      : params.quantPre >= DEQF16 ? &params.deqScalar
                                                  : nullptr;
  for (int64_t k = 0; k < (in_rows ? params.ndNum : 1); ++k) {
    machine::fixpipe(
        {static_cast<char*>(to.data) + k * params.dstNdStride * size, to.space},
        {static_cast<char*>(from.data) + k * params.srcNdStride * 1024, from.space},
        {to_type, from_type, params.mSize, params.nSize, params.srcStride,
         params.dstStride * (in_rows ? size : machine::kBlockBytes), panel_columns, params.reluEn, words, per_column});
  }
}

}  // namespace jumar::ascendc
