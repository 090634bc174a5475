#include "compiler/flow_graph.h"

#include <algorithm>

namespace jumar::compiler {

FlowGraph::FlowGraph(const generic::Region& blocks) : nodes_(blocks.size()) {
  for (size_t block = 0; block < blocks.size(); ++block) {
    if (blocks[block].ops.empty()) continue;
    for (const std::string_view label : blocks[block].ops.back().successors) {
      const auto target = std::ranges::find(blocks, label, &generic::Block::label);
      if (target == blocks.end()) throw CompileError("a branch leads to no block");
      nodes_[block].successors.push_back(target - blocks.begin());
    }
  }
  count_predecessors();
  find_dominators();
}

// Only blocks that can be reached count.
void FlowGraph::count_predecessors() {
  for (std::vector<size_t> work{0}; !work.empty();) {
    const size_t block = work.back();
    work.pop_back();
    for (const size_t next : successors(block)) {
      if (next != 0 && nodes_[next].predecessors.empty()) work.push_back(next);
      nodes_[next].predecessors.push_back(block);
    }
  }
}

void FlowGraph::find_dominators() {
  std::vector<size_t> waiting;
  waiting.reserve(nodes_.size());
  for (const Node& node : nodes_) waiting.push_back(node.predecessors.size());
  for (std::vector<size_t> ready(waiting[0] == 0 ? 1 : 0, 0); !ready.empty();) {
    const size_t block = ready.back();
    ready.pop_back();
    for (const size_t next : successors(block)) {
      if (--waiting[next] > 0) continue;
      size_t common = block;
      for (size_t other : nodes_[next].predecessors) {
        while (other != common) {
          size_t& deeper = nodes_[other].depth > nodes_[common].depth ? other : common;
          deeper = nodes_[deeper].dominator;
        }
      }
      nodes_[next].dominator = common;
      nodes_[next].depth = nodes_[common].depth + 1;
      if (is_join(next)) nodes_[common].joins.push_back(next);
      ready.push_back(next);
    }
  }
  if (std::ranges::any_of(waiting, [](size_t count) { return count > 0; })) {
    throw CompileError("a loop made of branches is not supported");
  }
}

}  // namespace jumar::compiler
