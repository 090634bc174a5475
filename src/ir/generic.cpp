#include "ir/generic.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace jumar::generic {
namespace {

constexpr int64_t kMaxResults = 1 << 16;

// The index just past the string literal that starts at `start`.
size_t string_end(std::string_view text, size_t start) {
  size_t at = start + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

std::string unquote(std::string_view literal) {
  std::string text;
  for (size_t at = 1; at + 1 < literal.size(); ++at) {
    if (literal[at] != '\\') {
      text += literal[at];
      continue;
    }
    const char* digits = &literal[++at];
    unsigned byte = 0;
    if (at + 2 < literal.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      text += static_cast<char>(byte);
      ++at;
    } else {
      text += *digits == 'n' ? '\n' : (*digits == 't' ? '\t' : *digits);
    }
  }
  return text;
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '$' || c == '-';
}

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text) {}

  Module module() {
    Module result;
    while (peek() != 0) {
      if (peek() == '#' || peek() == '!') {
        const std::string_view alias = name();
        expect("=");
        result.aliases[alias] = balanced("\n");
      } else {
        result.ops.push_back(op(0));
      }
    }
    return result;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    const auto line = 1 + std::ranges::count(text_.substr(0, at_), '\n');
    throw CompileError(fmt::format("line {} of the IR text: expected {}", line, wanted));
  }

  char peek() {
    while (at_ < text_.size()) {
      if (text_.substr(at_).starts_with("//")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (std::isspace(static_cast<unsigned char>(text_[at_])) != 0) {
        ++at_;
      } else {
        return text_[at_];
      }
    }
    return 0;
  }

  bool accept(std::string_view token) {
    if (peek() == 0 || !text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  // A word with its sigil, or the inside of a string.
  std::string_view name() {
    if (peek() == 0) fail("a name");
    const size_t start = at_;
    if (text_[start] == '"') {
      at_ = string_end(text_, start);
      if (at_ - start < 2) fail("the end of the string");
      return text_.substr(start + 1, at_ - start - 2);
    }
    for (++at_; at_ < text_.size() && is_name_character(text_[at_]);) ++at_;
    return text_.substr(start, at_ - start);
  }

  // The text up to the first of `stops`, or closing bracket, that is outside all brackets and strings.
  std::string_view balanced(std::string_view stops) {
    peek();
    const size_t start = at_;
    for (int depth = 0; at_ < text_.size();) {
      const char c = text_[at_];
      if (c == '"') {
        at_ = string_end(text_, at_);
        continue;
      }
      if (text_.substr(at_).starts_with("->")) {
        at_ += 2;
        continue;
      }
      const bool closes = c == ')' || c == ']' || c == '}' || c == '>';
      if (depth == 0 && (closes || stops.find(c) != std::string_view::npos)) break;
      depth += closes ? -1 : static_cast<int>(c == '(' || c == '[' || c == '{' || c == '<');
      ++at_;
    }
    return text_.substr(start, at_ - start);
  }

  template <class Item>
  void list(std::string_view close, Item item) {
    if (accept(close)) return;
    do {
      item();
    } while (accept(","));
    expect(close);
  }

  std::string_view type() { return balanced(", \r\n"); }

  std::string_view location() {
    if (!accept("loc(")) return {};
    const std::string_view inside = balanced("");
    expect(")");
    return inside;
  }

  void attributes(Op& into) {
    list("}", [&] {
      const std::string_view key = name();
      into.attributes.emplace_back(key, accept("=") ? balanced(",") : "true");
    });
  }

  void results(Op& into) {
    list("=", [&] {
      const std::string_view base = name();
      const int64_t count = accept(":") ? parse_integer(name()).value_or(0) : 1;
      if (count < 1 || count > kMaxResults) fail("a count of results");
      for (int64_t index = 0; index < count; ++index) into.results.push_back(fmt::format("{}#{}", base, index));
    });
  }

  Op op(int depth) {
    Op result;
    if (peek() == '%') results(result);
    if (peek() != '"') fail("an operation in generic form");
    result.name = name();
    expect("(");
    list(")", [&] {
      const std::string base(name());
      result.operands.push_back(base + std::string(peek() == '#' ? name() : "#0"));
    });
    if (accept("[")) list("]", [&] { result.successors.push_back(name()); });
    if (accept("<{")) {
      attributes(result);
      expect(">");
    }
    if (accept("(")) list(")", [&] { result.regions.push_back(region(depth + 1)); });
    if (accept("{")) attributes(result);
    expect(":");
    expect("(");
    list(")", [&] { type(); });
    expect("->");
    if (accept("(")) {
      list(")", [&] { result.result_types.push_back(type()); });
    } else {
      result.result_types.push_back(type());
    }
    if (result.result_types.size() != result.results.size()) fail("one type for each result");
    result.location = location();
    return result;
  }

  Block block_header() {
    Block block{.label = name()};
    if (accept("(")) {
      list(")", [&] {
        block.arguments.push_back(std::string(name()) + "#0");
        expect(":");
        block.argument_types.push_back(type());
        location();
      });
    }
    expect(":");
    return block;
  }

  Region region(int depth) {
    if (depth > kMaxNesting) throw CompileError(fmt::format("blocks are nested more than {} deep", kMaxNesting));
    expect("{");
    Region blocks;
    while (!accept("}")) {
      if (peek() == '^') {
        blocks.push_back(block_header());
        continue;
      }
      if (blocks.empty()) blocks.emplace_back();
      blocks.back().ops.push_back(op(depth));
    }
    return blocks;
  }

  std::string_view text_;
  size_t at_ = 0;
};

std::optional<Location> find_location(const Module& module, std::string_view text, int depth) {
  for (size_t at = 0; at < text.size() && depth < kMaxNesting;) {
    size_t end = at + 1;
    if (text[at] == '"') {
      end = string_end(text, at);
      if (text.substr(end).starts_with(':')) {
        const auto line = static_cast<int>(parse_integer(text.substr(end + 1)).value_or(0));
        return Location{unquote(text.substr(at, end - at)), line};
      }
    } else if (text[at] == '#') {
      while (end < text.size() && is_name_character(text[end])) ++end;
      const auto alias = module.aliases.find(text.substr(at, end - at));
      if (alias != module.aliases.end()) return find_location(module, alias->second, depth + 1);
    }
    at = end;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text) {
  if (text.starts_with("true")) return 1;
  if (text.starts_with("false")) return 0;
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  const bool hexadecimal = text.starts_with("0x");
  text.remove_prefix(hexadecimal ? 2 : 0);
  uint64_t magnitude = 0;
  const auto outcome = std::from_chars(text.data(), text.data() + text.size(), magnitude, hexadecimal ? 16 : 10);
  if (outcome.ec != std::errc()) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
}

std::optional<std::string_view> Op::find(std::string_view attribute) const {
  for (const auto& [key, value] : attributes) {
    if (key == attribute) return value;
  }
  return std::nullopt;
}

std::string_view Op::text(std::string_view attribute) const {
  if (const auto value = find(attribute)) return *value;
  throw CompileError(fmt::format("{} lacks its attribute '{}'", name, attribute));
}

std::string Op::string(std::string_view attribute) const {
  std::string_view value = text(attribute);
  value.remove_prefix(value.starts_with('@') ? 1 : 0);
  return value.starts_with('"') ? unquote(value.substr(0, string_end(value, 0))) : std::string(value);
}

int64_t Op::integer(std::string_view attribute) const {
  const std::vector<int64_t> values = integers(attribute);
  if (values.size() != 1) throw CompileError(fmt::format("'{}' of {} is not an integer", attribute, name));
  return values.front();
}

std::vector<int64_t> Op::integers(std::string_view attribute) const {
  std::string_view rest = text(attribute);
  if (rest.starts_with("array<")) rest.remove_prefix(std::min(rest.find(':'), rest.size()));
  std::vector<int64_t> values;
  while (!rest.empty()) {
    rest.remove_prefix(std::min(rest.find_first_not_of("\":, "), rest.size()));
    if (const auto value = parse_integer(rest)) values.push_back(*value);
    rest.remove_prefix(std::min(rest.find(','), rest.size()));
  }
  return values;
}

Location Module::locate(const Op& op) const { return find_location(*this, op.location, 0).value_or(Location{}); }

Module read(std::string_view text) { return Reader(text).module(); }

}  // namespace jumar::generic
