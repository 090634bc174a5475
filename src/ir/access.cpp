#include "ir/access.h"

namespace jumar::ir {

Access Access::of(const Op& op) {
  const Values& operands = op.operands;
  Access access{operands[0], operands[1], operands[2], operands[3]};
  size_t next = 4;
  for (size_t scale = 1; scale < op.attributes.size(); ++scale) {
    access.terms.push_back({operands[next++], op.attributes[scale]});
  }
  for (; next < operands.size(); next += 3) {
    access.axes.push_back({operands[next], operands[next + 1], operands[next + 2]});
  }
  return access;
}

void Access::write_to(Op& op) const {
  op.operands = {base, mask, data, expected};
  op.attributes.resize(1);
  for (const Term& term : terms) {
    op.operands.push_back(term.offsets);
    op.attributes.push_back(term.scale);
  }
  for (const Axis& axis : axes) op.operands.insert(op.operands.end(), {axis.stride, axis.begin, axis.end});
}

}  // namespace jumar::ir
