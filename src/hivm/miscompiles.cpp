// The vendor's compiler loses loads in two ways. When it pads the rows of a loaded tile that is then reshaped, it may
// copy the padded buffer to a dense one and load into that. And where a loop loads a tile for both a product and vector
// work, it may leave out the cube core's load.
#include "hivm/miscompiles.h"

#include <numeric>

namespace jumar::hivm {
namespace {

class LostLoads {
 public:
  explicit LostLoads(size_t values) : buffer_of_(values), buffers_(values) {
    std::iota(buffer_of_.begin(), buffer_of_.end(), 0);
  }

  void walk(const Body& body) {
    for (const Step& step : body.steps) {
      if (step.result.is_tile && (step.name.starts_with("memref.") || step.name == "arith.select")) {
        buffer_of_[step.out[0]] = buffer_of_[step.in[step.name == "arith.select" ? 1 : 0]];
      } else if (step.name == "hivm.hir.pointer_cast" && step.result.space == Space::L1) {
        buffer_of_[step.out[0]] = step.in[0];  // in L1, the address stands for the buffer
        buffer(step, 0).is_in_l1 = true;
      } else {
        note_uses(step);
      }
      for (const Body& inner : step.bodies) walk(inner);
    }
  }

 private:
  struct Buffer {
    Buffer* padded_original = nullptr;
    bool is_in_l1 = false, is_loaded = false, is_bypassed = false;
  };

  Buffer& buffer(const Step& step, size_t operand) { return buffers_[buffer_of_[step.in[operand]]]; }

  [[noreturn]] static void refuse(const Step& step, const std::string& advice) {
    throw CompileError(
        "the vendor's compiler has lost the load of this tile, so the chip would compute a wrong value. " + advice,
        step.where);
  }

  void note_uses(const Step& step) {
    for (size_t operand = 0; operand < step.in.size(); ++operand) {
      const Buffer& used = buffer(step, operand);
      if (used.is_bypassed) refuse(step, "Load it in its final shape, and do not reshape it");
      if (step.name.starts_with("mma_tile") && operand < 2 && used.is_in_l1 && !used.is_loaded) {
        refuse(step, "Load it once for tl.dot, and again for its other uses");
      }
    }
    if (step.name.starts_with("copy_ubuf_to_ubuf") && !step.operands[0].strides.empty()) {
      buffer(step, 1).padded_original = &buffer(step, 0);
    } else if (step.name.starts_with("load_gm") || step.name.starts_with("nd2nz") || step.name.starts_with("set_l1")) {
      buffer(step, 1).is_loaded = true;
      Buffer* original = buffer(step, 1).padded_original;
      if (original != nullptr && original != &buffer(step, 1)) original->is_bypassed = true;
    }
  }

  std::vector<int> buffer_of_;  // per value
  std::vector<Buffer> buffers_;
};

}  // namespace

void refuse_miscompiles(const Function& function) { LostLoads(function.shapes.size()).walk(function.body); }

}  // namespace jumar::hivm
