// Chooses where memory is prefetched.
//
// A program loads, computes and stores in turn, so memory would be idle while it computes. But from one program or
// iteration to the next, most accesses move by a steady step. So each such access keeps a Forecast, and the busiest op
// near it prefetches that tile as it works. Where there is a product, that is the one.
#pragma once

#include <set>

#include "compiler/host/plan.h"

namespace jumar::host {

class Streams {
 public:
  Streams(const ir::Function& function, const Plan& plan);

  // The number of the access's Forecast, or -1.
  [[nodiscard]] int64_t slot(const ir::Op& access) const;
  // Whether the access is part of a nest that does little but move memory. There, prefetching a tile that follows on
  // from the last only competes with the CPU's own prefetcher.
  [[nodiscard]] bool only_moves(const ir::Op& access) const { return moving_.contains(&access); }
  // Their numbers are consecutive.
  [[nodiscard]] const std::vector<const ir::Op*>& prefetched_by(const ir::Op& op) const;

 private:
  std::unordered_map<const ir::Op*, int64_t> slots_;
  std::set<const ir::Op*> moving_;
  std::unordered_map<const ir::Op*, std::vector<const ir::Op*>> hosts_;
};

}  // namespace jumar::host
