#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>

namespace jumar {

// A stack of its own for a function that can pause. Any thread may resume it.
class Fiber {
 public:
  // `body` must not throw, and gets `bytes` of memory that live as long as the fiber. Throws std::bad_alloc.
  Fiber(size_t bytes, std::function<void(Fiber&, char* memory)> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Runs it until it suspends or ends, and returns whether it has ended.
  bool resume();
  // Called by the body.
  void suspend(bool progressed);
  // Whether it got any further before it last suspended.
  [[nodiscard]] bool progressed() const { return progressed_; }

 private:
  static void enter(unsigned high, unsigned low);

  std::function<void(Fiber&, char*)> body_;
  char* mapping_ = nullptr;
  size_t size_;
  ucontext_t own_{}, resumer_{};
  const void* resumer_stack_ = nullptr;  // for the address sanitizer
  size_t resumer_stack_size_ = 0;
  bool ended_ = false;
  bool progressed_ = false;
};

}  // namespace jumar
