#pragma once

#include <vector>

#include "ir/generic.h"

namespace jumar::compiler {

// The branches between the blocks of a function. Triton makes them for early returns only, so they form no cycle.
class FlowGraph {
 public:
  // Throws CompileError on a cycle.
  explicit FlowGraph(const generic::Region& blocks);

  [[nodiscard]] const std::vector<size_t>& successors(size_t block) const { return nodes_[block].successors; }
  // Whether more than one branch leads to it.
  [[nodiscard]] bool is_join(size_t block) const { return nodes_[block].predecessors.size() > 1; }
  // The joins that it immediately dominates, in an order in which they can run.
  [[nodiscard]] const std::vector<size_t>& joins_below(size_t block) const { return nodes_[block].joins; }

 private:
  struct Node {
    std::vector<size_t> successors, predecessors, joins;
    size_t dominator = 0;
    size_t depth = 0;
  };

  void count_predecessors();
  void find_dominators();

  std::vector<Node> nodes_;
};

}  // namespace jumar::compiler
