#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace jumar::shmem {

// A misuse of the heap, or a rank that is gone. Inside a kernel it becomes the cause of a KernelError.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Args>(arguments)...)) {}
};

}  // namespace jumar::shmem
