// What host code may ask about the chip that JUMAR_SOC names.
#pragma once

#include "context.h"

namespace platform_ascendc {

enum class CoreMemType : uint8_t { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };
enum class SocVersion : uint8_t {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND910_95,
  ASCEND950 = ASCEND910_95,
  ASCEND910_93,
  RESERVED_VERSION
};

class PlatformAscendC {
 public:
  explicit PlatformAscendC(const fe::PlatFormInfos* /*platform*/) {}

  [[nodiscard]] uint32_t GetCoreNumAic() const;
  [[nodiscard]] uint32_t GetCoreNumAiv() const;
  [[nodiscard]] uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
  [[nodiscard]] uint32_t GetCoreNumVector() const { return 0; }
  void GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const;
  // The A3 answers as the A2 does.
  [[nodiscard]] SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }
  [[nodiscard]] uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
  // The blocks that hold `slices` vector cores.
  [[nodiscard]] uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const {
    return cubes == 0 || vectors < cubes ? slices : (slices + vectors / cubes - 1) / (vectors / cubes);
  }
};

struct PlatformAscendCManager {
  static PlatformAscendC* GetInstance(const char* /*chip*/ = nullptr) {
    static PlatformAscendC platform(nullptr);
    return &platform;
  }
};

}  // namespace platform_ascendc
