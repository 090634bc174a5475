#include "support/error.h"

namespace jumar {

std::string describe(const Location& where, const std::string& kernel, const std::string& cause) {
  std::string text;
  if (!where.file.empty()) text += where.file + ":" + std::to_string(where.line) + ": ";
  if (!kernel.empty()) text += "in kernel " + kernel + ": ";
  return text + cause;
}

}  // namespace jumar
