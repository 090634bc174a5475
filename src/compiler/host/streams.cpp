#include "compiler/host/streams.h"

#include "ir/access.h"
#include "support/kernel_abi.h"

namespace jumar::host {

using namespace ir;

namespace {

// Less is not worth the bookkeeping, and more would not stay in the second-level cache.
constexpr int64_t kLeastBytes = 512;
constexpr int64_t kMostBytes = int64_t{256} << 10;
constexpr int64_t kLongestShortRow = 256;

bool is_stream(const Op& op) {
  if ((op.code != Opcode::Load && op.code != Opcode::Store) || op.mode<Order>() != Order::Plain) return false;
  const Access access = Access::of(op);
  const Type& type = access.data->type;
  return type.bytes() >= kLeastBytes && type.bytes() <= kMostBytes && without_unit_axes(type.shape).size() <= 2 &&
         access.terms.empty() && moves_runs(op);
}

// A nest that does little but store long rows gains nothing over the CPU's own prefetcher.
bool only_streams_out(const Op& op, const Op& host) {
  const Type& type = Access::of(op).data->type;
  return op.code == Opcode::Store && &host == &op &&
         type.shape[innermost_axis(type.shape)] * byte_size(type.elem) > kLongestShortRow;
}

// The shape that the op's nest runs over, if it is one that can prefetch.
Shape shape_of_nest(const Op& op, const Plan& plan) {
  if (op.code == Opcode::Store) return Access::of(op).data->type.shape;
  if (op.code == Opcode::Reduce || op.code == Opcode::Scan) return op.operands[0]->type.shape;
  const bool fills = op.code == Opcode::Copy || (!op.results.empty() && plan.of(op.result()).nest == &op);
  return fills && op.code != Opcode::Transpose ? op.result()->type.shape : Shape{};
}

const Op* busiest_near(const Op& access, const Plan& plan) {
  const Shape shape = without_unit_axes(Access::of(access).data->type.shape);
  const Op* best = nullptr;
  int64_t most = 0;
  for (const Op* op : access.parent->ops) {
    if (op->code == Opcode::Dot) return nullptr;  // its operands are reused, so mostly in cache already
    const int64_t work = without_unit_axes(shape_of_nest(*op, plan)) == shape ? plan.at(*op).cost : 0;
    if (work > most) best = op;
    most = std::max(most, work);
  }
  return best;
}

}  // namespace

Streams::Streams(const Function& function, const Plan& plan) {
  walk(function.body, [&](const Op& op) {
    const Op* host = std::ssize(slots_) < kMaxForecasts && is_stream(op) ? busiest_near(op, plan) : nullptr;
    if (host == nullptr || only_streams_out(op, *host)) return;
    hosts_[host].push_back(&op);
    slots_.emplace(&op, std::ssize(slots_));
  });
}

int64_t Streams::slot(const Op& access) const { return slots_.contains(&access) ? slots_.at(&access) : -1; }

const std::vector<const Op*>& Streams::prefetched_by(const Op& op) const {
  static const std::vector<const Op*> kNone;
  return hosts_.contains(&op) ? hosts_.at(&op) : kNone;
}

}  // namespace jumar::host
