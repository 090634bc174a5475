#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/ir.h"

namespace jumar::ir {
namespace {

std::string list(const Values& values, bool typed) {
  std::string text;
  for (const Value* value : values) {
    if (!text.empty()) text += ", ";
    text += value == nullptr ? "_" : fmt::format("%{}", value->id);
    if (typed && value != nullptr) text += ": " + to_string(value->type);
  }
  return text;
}

void print(const Block& block, size_t depth, std::string& out) {
  out += fmt::format(" ({}) {{\n", list(block.arguments, true));
  for (const Op* op : block.ops) {
    out.append(2 * depth + 2, ' ');
    if (!op->results.empty()) out += list(op->results, true) + " = ";
    out += fmt::format("{} {}", info(op->code).name, list(op->operands, false));
    if (!op->attributes.empty()) out += fmt::format(" {{{}}}", fmt::join(op->attributes, ", "));
    if (!op->text.empty()) out += fmt::format(" {:?}", op->text);
    for (const Block* inner : op->blocks) print(*inner, depth + 1, out);
    out += fmt::format("  ; line {}\n", op->where->line);
  }
  out.append(2 * depth, ' ');
  out += '}';
}

}  // namespace

std::string to_string(const Type& type) {
  std::string text(info(type.elem).name);
  if (type.elem == Elem::Ptr) text = fmt::format("*{}", info(type.pointee).name);
  return type.is_tile() ? fmt::format("{}[{}]", text, fmt::join(type.shape, ", ")) : text;
}

std::string to_string(const Function& function) {
  std::string out = function.name;
  print(function.body, 0, out);
  return out + '\n';
}

}  // namespace jumar::ir
