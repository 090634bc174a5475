// A reader of MLIR's generic form. It knows the syntax and no dialect: types and attributes stay text.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace jumar::generic {

inline constexpr int kMaxNesting = 200;

struct Block;
using Region = std::vector<Block>;

// All views point into the text that was read.
struct Op {
  std::string_view name;
  std::vector<std::string> results;  // "%a#0", as are operands
  std::vector<std::string> operands;
  std::vector<std::string_view> result_types;
  std::vector<std::string_view> successors;
  std::vector<std::pair<std::string_view, std::string_view>> attributes;  // properties too
  std::vector<Region> regions;
  std::string_view location;

  [[nodiscard]] std::optional<std::string_view> find(std::string_view attribute) const;
  // These throw CompileError if the attribute is missing or of another kind.
  [[nodiscard]] std::string_view text(std::string_view attribute) const;
  [[nodiscard]] std::string string(std::string_view attribute) const;             // a quoted string or a symbol
  [[nodiscard]] int64_t integer(std::string_view attribute) const;                // a number or a boolean
  [[nodiscard]] std::vector<int64_t> integers(std::string_view attribute) const;  // array<...>, or "1,2"
};

struct Block {
  std::string_view label;
  std::vector<std::string> arguments;
  std::vector<std::string_view> argument_types;
  std::vector<Op> ops;
};

struct Module {
  std::vector<Op> ops;
  std::map<std::string_view, std::string_view> aliases;

  // The first file and line that the op's location names.
  [[nodiscard]] Location locate(const Op& op) const;
};

// Throws CompileError on bad syntax.
Module read(std::string_view text);

// An integer as MLIR prints it, ignoring what follows: decimal, hexadecimal, true or false.
std::optional<int64_t> parse_integer(std::string_view text);

}  // namespace jumar::generic
