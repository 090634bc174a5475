#include "ascendc/host/matmul_tiling.h"

#include "support/chips.h"

namespace matmul_tiling {
namespace {

int32_t pieces(int32_t size, int32_t piece) { return (size + piece - 1) / piece; }
int32_t round_up(int32_t size, int32_t unit) { return pieces(size, unit) * unit; }

}  // namespace

// Many kernels handle no tail, so an even split over all cores comes first; then the least work for the busiest core.
void MatmulApiTiling::split_among_cores() {
  const int32_t m = shape_[0], n = shape_[1];
  std::tuple<bool, int64_t, int64_t> best{true, INT64_MAX, 0};
  for (int32_t down = 1; down <= cores_; ++down) {
    const auto share = [&](int axis, int32_t parts) {
      if (single_[axis] > 0) return single_[axis];
      const int32_t size = pieces(shape_[axis], parts);
      return std::min(
          shape_[axis],
          round_up(size, std::max(base_[axis] > 0 && size >= base_[axis] ? base_[axis] : alignment_[axis], 1)));
    };
    const int32_t rows = share(0, down), columns = share(1, cores_ / down);
    const int32_t used = pieces(m, rows) * pieces(n, columns);
    const std::tuple cost{m % rows != 0 || n % columns != 0 || used != cores_, int64_t{rows} * columns,
                          int64_t{rows} + columns};
    if (down > 1 && (cost >= best || used > cores_)) continue;
    best = cost;
    plan_.usedCoreNum = used;
    plan_.singleCoreM = rows;
    plan_.singleCoreN = columns;
  }
}

bool MatmulApiTiling::plan() {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (shape_[axis] <= 0) shape_[axis] = whole_[axis];
  }
  if (std::ranges::min(shape_) <= 0 || cores_ < 1) return false;
  plan_ = {};
  plan_.M = whole_[0] > 0 ? whole_[0] : shape_[0];
  plan_.N = whole_[1] > 0 ? whole_[1] : shape_[1];
  plan_.Ka = whole_[2] > 0 ? whole_[2] : shape_[2];
  plan_.Kb = whole_[3] > 0 ? whole_[3] : shape_[2];
  plan_.singleCoreK = single_[2] > 0 ? single_[2] : shape_[2];
  split_among_cores();

  const jumar::Chip& chip = jumar::current_chip();
  const int64_t size = std::max(ge::GetSizeByDataType(static_cast<ge::DataType>(type_)), 1);
  const auto most_beside = [](int64_t bytes, int64_t other) {
    return static_cast<int32_t>(std::clamp<int64_t>(bytes / other / 16 * 16, 16, 256));
  };
  const auto base = [&](int axis, int32_t extent, int32_t most) {
    return base_[axis] > 0 ? base_[axis] : std::min(round_up(extent, 16), most);
  };
  plan_.baseM =
      base(0, plan_.singleCoreM, base_[1] > 0 ? std::min(most_beside(chip.l0c_bytes / 4, base_[1]), 128) : 128);
  plan_.baseN = base(1, plan_.singleCoreN, most_beside(chip.l0c_bytes / 4, plan_.baseM));
  const int64_t longer = std::max(plan_.baseM, plan_.baseN);
  plan_.baseK = base(2, plan_.singleCoreK, most_beside(chip.l0a_bytes / 2 / size, longer));
  plan_.depthA1 = plan_.depthB1 = plan_.dbL0A = plan_.dbL0B = 2;
  plan_.stepM = plan_.stepN = plan_.stepKa = plan_.stepKb = plan_.dbL0C = 1;
  plan_.batchM = plan_.batchN = plan_.singleBatchM = plan_.singleBatchN = 1;
  plan_.BatchNum = batch_;
  plan_.isBias = has_bias_ ? 1 : 0;
  plan_.iterateOrder = order_ == MatrixTraverse::FIRSTN ? 1 : 0;
  return int64_t{plan_.baseM} * plan_.baseN * 4 <= chip.l0c_bytes && longer * plan_.baseK * size <= chip.l0a_bytes;
}

int32_t MultiCoreMatmulTiling::GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const {
  m = plan_.singleCoreM;
  n = plan_.singleCoreN;
  k = plan_.singleCoreK;
  return 0;
}

int32_t MultiCoreMatmulTiling::GetCoreNum(int32_t& cores, int32_t& alongM, int32_t& alongN) const {
  if (plan_.usedCoreNum == 0) return -1;
  cores = plan_.usedCoreNum;
  alongM = pieces(plan_.M, plan_.singleCoreM);
  alongN = cores / alongM;
  return 0;
}

}  // namespace matmul_tiling
