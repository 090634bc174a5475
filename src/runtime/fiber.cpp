#include "runtime/fiber.h"

#include <sys/mman.h>

#include <bit>
#include <cstdint>
#include <map>
#include <mutex>

#if defined(__SANITIZE_ADDRESS__) && __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#define JUMAR_TELL_SANITIZER(call) call
#else
#define JUMAR_TELL_SANITIZER(call)
#endif

namespace jumar {
namespace {

// A mapping is a guard, then the stack, then the body's memory.
constexpr size_t kGuard = size_t{64} << 10;
constexpr size_t kStack = size_t{512} << 10;

// Mappings of fibers that have ended, kept because touching fresh pages costs more than a short program.
class Spares {
 public:
  char* take(size_t size) {
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock && mappings_.contains(size)) {
      bytes_ -= size;
      return mappings_.extract(size).mapped();
    }
    void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
    mprotect(mapped, kGuard, PROT_NONE);
    return static_cast<char*>(mapped);
  }

  void give(char* mapping, size_t size) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || size > kMostBytes) {
      munmap(mapping, size);
      return;
    }
    while (bytes_ + size > kMostBytes) {
      const auto dropped = mappings_.extract(mappings_.begin());
      munmap(dropped.mapped(), dropped.key());
      bytes_ -= dropped.key();
    }
    mappings_.emplace(size, mapping);
    bytes_ += size;
  }

 private:
  static constexpr size_t kMostBytes = size_t{128} << 20;
  std::mutex mutex_;  // never waited for, as a forked child may inherit it locked
  std::multimap<size_t, char*> mappings_;
  size_t bytes_ = 0;
};

Spares spares;

}  // namespace

Fiber::Fiber(size_t bytes, std::function<void(Fiber&, char*)> body)
    : body_(std::move(body)), size_(std::bit_ceil(kGuard + kStack + bytes)) {
  mapping_ = spares.take(size_);
  JUMAR_TELL_SANITIZER(__asan_unpoison_memory_region(mapping_ + kGuard, kStack));
  getcontext(&own_);
  own_.uc_stack = {.ss_sp = mapping_ + kGuard, .ss_size = kStack};
  const auto self = std::bit_cast<uint64_t>(this);  // makecontext passes only ints
  makecontext(&own_, reinterpret_cast<void (*)()>(enter), 2, static_cast<unsigned>(self >> 32),
              static_cast<unsigned>(self));
}

Fiber::~Fiber() { spares.give(mapping_, size_); }

void Fiber::enter(unsigned high, unsigned low) {
  Fiber& fiber = *std::bit_cast<Fiber*>(uint64_t{high} << 32 | low);
  JUMAR_TELL_SANITIZER(__sanitizer_finish_switch_fiber(nullptr, &fiber.resumer_stack_, &fiber.resumer_stack_size_));
  fiber.body_(fiber, fiber.mapping_ + kGuard + kStack);
  fiber.ended_ = true;
  fiber.suspend(true);
}

bool Fiber::resume() {
  [[maybe_unused]] void* saved = nullptr;
  JUMAR_TELL_SANITIZER(__sanitizer_start_switch_fiber(&saved, mapping_ + kGuard, kStack));
  swapcontext(&resumer_, &own_);
  JUMAR_TELL_SANITIZER(__sanitizer_finish_switch_fiber(saved, nullptr, nullptr));
  return ended_;
}

void Fiber::suspend(bool progressed) {
  progressed_ = progressed;
  [[maybe_unused]] void* saved = nullptr;
  JUMAR_TELL_SANITIZER(__sanitizer_start_switch_fiber(ended_ ? nullptr : &saved, resumer_stack_, resumer_stack_size_));
  swapcontext(&own_, &resumer_);
  JUMAR_TELL_SANITIZER(__sanitizer_finish_switch_fiber(saved, &resumer_stack_, &resumer_stack_size_));
}

}  // namespace jumar
