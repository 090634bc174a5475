#pragma once

#include <stdexcept>
#include <string>

namespace jumar {

// A line of the user's source.
struct Location {
  std::string file;
  int line = 0;
};

// "file:line: in kernel NAME: cause", leaving out what is unknown.
std::string describe(const Location& where, const std::string& kernel, const std::string& cause);

// A kernel that cannot be compiled.
class CompileError : public std::runtime_error {
 public:
  explicit CompileError(const std::string& cause, Location where = {})
      : std::runtime_error(cause), where_(std::move(where)) {}
  [[nodiscard]] const Location& where() const { return where_; }

 private:
  Location where_;
};

// A launch that failed.
class KernelError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A setting that this machine cannot honour.
class SetupError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace jumar
