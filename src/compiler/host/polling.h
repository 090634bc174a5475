#pragma once

#include "ir/ir.h"

namespace jumar::host {

// A hand-written wait: a `while` whose end depends on memory that another program may write.
struct Polling {
  const ir::Op* read = nullptr;
  // Scalars of the loop's own block, either of which may be null: what it reads, and what it compares that with.
  const ir::Value* seen = nullptr;
  const ir::Value* wanted = nullptr;
  // The carried scalars that its end depends on. While one of them changes, the loop is getting somewhere.
  std::vector<const ir::Value*> state;
};

std::optional<Polling> find_polling(const ir::Op& loop);

}  // namespace jumar::host
