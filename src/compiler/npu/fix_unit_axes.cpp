// The vendor's compiler drops axes of one element, and fails if the extent of a box on one is not a constant.
#include <algorithm>

#include "compiler/npu/passes.h"
#include "ir/access.h"

namespace jumar::npu {

using namespace ir;

void fix_unit_axes(Function& function) {
  rewrite(function, function.body, [](Builder& builder, Op& op) {
    if (!is_access(op)) return false;
    Access access = Access::of(op);
    const Shape& shape = access.data->type.shape;
    if (shape.empty()) return false;
    const auto first_long = std::find_if(shape.begin(), shape.end() - 1, [](int64_t extent) { return extent > 1; });
    Access::Axis& kept = access.axes[first_long - shape.begin()];
    for (size_t index = 0; index < shape.size(); ++index) {
      Access::Axis& axis = access.axes[index];
      if (shape[index] > 1 || &axis == &kept) continue;
      kept.end = builder.select(builder.compare(Predicate::Lt, axis.begin, axis.end), kept.end, kept.begin);
      axis = {axis.stride, builder.index(0), builder.index(1)};
    }
    access.write_to(op);
    return false;
  });
}

}  // namespace jumar::npu
