#include "compiler/host/streams.h"

#include <algorithm>

#include "ir/access.h"
#include "support/kernel_abi.h"

namespace jumar::host {

using namespace ir;

namespace {

// Less is not worth the bookkeeping, and more would not stay in the second-level cache.
constexpr int64_t kLeastBytes = 512;
constexpr int64_t kMostBytes = int64_t{256} << 10;
constexpr int64_t kLongestShortRow = 256;
constexpr int kMostCostOfMoving = 14;

bool has_useful_size(const Op& op) {
  if ((op.code != Opcode::Load && op.code != Opcode::Store) || op.mode<Order>() != Order::Plain) return false;
  const Type& type = Access::of(op).data->type;
  return type.bytes() >= kLeastBytes && type.bytes() <= kMostBytes && without_unit_axes(type.shape).size() <= 2;
}

// Offsets of rows or columns that are computed ahead of the loop, such as `m % M`, are mostly evenly spaced.
bool has_steady_terms(const Op& op) {
  const std::vector<Access::Term> terms = Access::of(op).terms;
  return !terms.empty() && std::ranges::all_of(terms, [&](const Access::Term& term) {
    return term.offsets->is(Opcode::Broadcast) && term.offsets->operand(0)->block() != op.parent;
  });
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

// The first product after the access, else the last one before it.
const Op* product_near(const Op& access) {
  const Op* product = nullptr;
  bool passed = false;
  for (const Op* op : access.parent->ops) {
    passed = passed || op == &access;
    if (op->code != Opcode::Dot) continue;
    product = op;
    if (passed) break;
  }
  return product;
}

const Op* busiest_near(const Op& access, const Plan& plan) {
  const Shape shape = without_unit_axes(Access::of(access).data->type.shape);
  const Op* best = nullptr;
  int64_t most = 0;
  for (const Op* op : access.parent->ops) {
    const int64_t work = without_unit_axes(shape_of_nest(*op, plan)) == shape ? plan.at(*op).cost : 0;
    if (work > most) best = op;
    most = std::max(most, work);
  }
  return best;
}

const Op* host_of(const Op& op, const Plan& plan) {
  if (!has_useful_size(op)) return nullptr;
  const bool regular = Access::of(op).terms.empty() && moves_runs(op);
  if (const Op* product = product_near(op)) return regular || has_steady_terms(op) ? product : nullptr;
  const Op* busiest = regular ? busiest_near(op, plan) : nullptr;
  return busiest == nullptr || only_streams_out(op, *busiest) ? nullptr : busiest;
}

}  // namespace

Streams::Streams(const Function& function, const Plan& plan) {
  int64_t count = 0;
  walk(function.body, [&](const Op& op) {
    const Op* host = count < kMaxForecasts ? host_of(op, plan) : nullptr;
    if (host == nullptr) return;
    hosts_[host].push_back(&op);
    const Step& step = plan.at(*host);
    if (host->code == Opcode::Store && step.cost <= kMostCostOfMoving && std::ranges::count(step.loads, &op) != 0)
      moving_.insert(&op);
    ++count;
  });
  walk(function.body, [&](const Op& op) {
    for (const Op* access : prefetched_by(op)) slots_.emplace(access, std::ssize(slots_));
  });
}

int64_t Streams::slot(const Op& access) const { return slots_.contains(&access) ? slots_.at(&access) : -1; }

const std::vector<const Op*>& Streams::prefetched_by(const Op& op) const {
  static const std::vector<const Op*> kNone;
  return hosts_.contains(&op) ? hosts_.at(&op) : kNone;
}

}  // namespace jumar::host
