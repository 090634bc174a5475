#include "support/chips.h"

#include <cstdlib>

#include "support/error.h"

namespace jumar {

const Chip& current_chip() {
  const char* chosen = std::getenv("JUMAR_SOC");
  const std::string_view name = chosen != nullptr && *chosen != 0 ? chosen : "Ascend910B2";
  std::string known;
  for (const Chip& chip : kChips) {
    if (chip.name == name) return chip;
  }
  for (const Chip& chip : kChips) known.append(known.empty() ? "" : ", ").append(chip.name);
  throw SetupError("the chip '" + std::string(name) + "' (--soc, JUMAR_SOC) is unknown; choose one of " + known);
}

}  // namespace jumar
