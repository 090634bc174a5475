#include "support/chips.h"

#include <cstdlib>

#include "support/error.h"

namespace jumar {
namespace {

std::string names(bool with_950) {
  std::string known;
  for (const Chip& chip : kChips) {
    if (with_950 || !chip.is_950) known.append(known.empty() ? "" : ", ").append(chip.name);
  }
  return known;
}

}  // namespace

const Chip& chip_named(std::string_view name) {
  for (const Chip& chip : kChips) {
    if (chip.name == name) return chip;
  }
  throw SetupError("the chip '" + std::string(name) + "' (--soc, JUMAR_SOC) is unknown; choose one of " + names(true));
}

const Chip& current_chip() {
  const char* chosen = std::getenv("JUMAR_SOC");
  const Chip& chip = chip_named(chosen != nullptr && *chosen != 0 ? chosen : "Ascend910B2");
  if (!chip.is_950) return chip;
  throw SetupError("the machine cannot execute code for " + std::string(chip.name) +
                   " (--soc, JUMAR_SOC); it can be one of " + names(false));
}

}  // namespace jumar
