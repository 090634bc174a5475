// Shapes, contexts, definitions and the platform, for an operator's host code.
#include <functional>
#include <numeric>

#include "ascendc/host.h"
#include "support/chips.h"

int ge::GetSizeByDataType(DataType type) {
  switch (type) {
    case DT_INT8:
    case DT_UINT8:
    case DT_BOOL:
      return 1;
    case DT_FLOAT16:
    case DT_BF16:
    case DT_INT16:
    case DT_UINT16:
      return 2;
    case DT_FLOAT:
    case DT_INT32:
    case DT_UINT32:
      return 4;
    case DT_INT64:
    case DT_UINT64:
    case DT_DOUBLE:
    case DT_COMPLEX64:
      return 8;
    default:
      return -1;
  }
}

int64_t ge::Shape::GetShapeSize() const {
  return std::accumulate(dims_.begin(), dims_.end(), int64_t{1}, std::multiplies());
}
int64_t gert::Shape::GetShapeSize() const {
  return std::accumulate(dims_, dims_ + rank_, int64_t{1}, std::multiplies());
}

void gert::Shape::SetDim(size_t axis, int64_t size) {
  if (axis >= kMaxDimNum) return;
  dims_[axis] = size;
  rank_ = std::max(rank_, axis + 1);
}

namespace jumar::ascendc {
namespace {

bool is_present(const gert::Tensor& tensor) { return tensor.type != ge::DT_UNDEFINED; }

template <class Definition>
Definition& named(std::deque<Definition>& list, const char* name) {
  const auto found = std::ranges::find(list, name, &Definition::name);
  if (found != list.end()) return *found;
  list.emplace_back().name = name;
  return list.back();
}

}  // namespace

size_t Context::GetComputeNodeInputNum() const { return std::ranges::count_if(call_.inputs, is_present); }

const gert::Tensor* Context::GetInputTensor(size_t index) const {
  for (const gert::Tensor& input : call_.inputs) {
    if (is_present(input) && index-- == 0) return &input;
  }
  return nullptr;
}

const gert::Tensor* Context::GetOptionalInputTensor(size_t index) const {
  return index < call_.inputs.size() && is_present(call_.inputs[index]) ? &call_.inputs[index] : nullptr;
}

}  // namespace jumar::ascendc

ops::OpParamDef& ops::OpDef::Input(const char* parameter) { return jumar::ascendc::named(inputs, parameter); }
ops::OpParamDef& ops::OpDef::Output(const char* parameter) { return jumar::ascendc::named(outputs, parameter); }
ops::OpAttrDef& ops::OpDef::Attr(const char* attribute) { return jumar::ascendc::named(attributes, attribute); }

namespace platform_ascendc {

uint32_t PlatformAscendC::GetCoreNumAic() const { return jumar::current_chip().cube_cores; }
uint32_t PlatformAscendC::GetCoreNumAiv() const { return jumar::current_chip().vector_cores; }

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const {
  // The vendor's library keeps this much of UB and L1.
  constexpr int64_t kReserved = 256;
  const jumar::Chip& chip = jumar::current_chip();
  const std::array<int64_t, 10> sizes{chip.l0a_bytes,    chip.l0b_bytes,
                                      chip.l0c_bytes,    chip.l1_bytes - kReserved,
                                      chip.l2_bytes,     chip.ub_bytes - kReserved,
                                      int64_t{64} << 30, chip.fixpipe_bytes,
                                      chip.bias_bytes};
  bytes = sizes.at(static_cast<size_t>(memory));
}

}  // namespace platform_ascendc
