// When the vendor's compiler pads the rows of a loaded tile that is then reshaped, it may copy the empty padded buffer
// to a dense one and load into that. What reads the padded buffer then gets garbage.
#include "hivm/miscompiles.h"

#include <numeric>
#include <utility>

namespace jumar::hivm {
namespace {

class LostLoads {
 public:
  explicit LostLoads(size_t values) : buffer_of_(values), states_(values), copied_from_(values, -1) {
    std::iota(buffer_of_.begin(), buffer_of_.end(), 0);
  }

  void walk(const Body& body) {
    for (const Step& step : body.steps) {
      const bool is_view = step.name.starts_with("memref.") && step.result.is_tile;
      const bool is_choice = step.name == "arith.select" && step.result.is_tile;
      if (is_view) {
        buffer_of_[step.out[0]] = buffer_of_[step.in[0]];
      } else if (step.name == "hivm.hir.pointer_cast" || (is_choice && states_[buffer_of_[step.in[1]]] == kEmpty)) {
        states_[step.out[0]] = kEmpty;
      } else {
        note_uses(step);
      }
      for (const Body& inner : step.bodies) walk(inner);
    }
  }

 private:
  enum State : uint8_t { kUsed, kEmpty, kBypassed };

  void note_uses(const Step& step) {
    if (step.name.starts_with("copy_ubuf_to_ubuf") && states_[buffer_of_[step.in[0]]] == kEmpty) {
      copied_from_[buffer_of_[step.in[1]]] = buffer_of_[step.in[0]];
      states_[buffer_of_[step.in[1]]] = kUsed;
      return;
    }
    if (step.name.starts_with("load_gm_to_ubuf")) {
      const int original = copied_from_[buffer_of_[step.in[1]]];
      if (original >= 0 && states_[original] == kEmpty) states_[original] = kBypassed;
    }
    for (const int value : step.in) {
      if (std::exchange(states_[buffer_of_[value]], kUsed) != kBypassed) continue;
      throw CompileError(
          "the vendor's compiler has lost the load of this tile, so the chip would compute with garbage. It does so "
          "when "
          "a loaded tile is reshaped to rows that are not a multiple of 32 bytes; load it in its final shape",
          step.where);
    }
  }

  std::vector<int> buffer_of_;  // per value; the rest are per buffer
  std::vector<State> states_;
  std::vector<int> copied_from_;
};

}  // namespace

void refuse_miscompiles(const Function& function) { LostLoads(function.shapes.size()).walk(function.body); }

}  // namespace jumar::hivm
