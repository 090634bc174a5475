#include "runtime/thread_pool.h"

#include <dlfcn.h>
#include <pthread.h>

namespace jumar {
namespace {

struct OpenMp {
  void (*parallel)(void (*work)(void*), void* argument, unsigned threads, unsigned flags) = nullptr;
  int (*max_threads)() = nullptr;
  int (*thread_number)() = nullptr;
};

// A forked child has none of the pool's threads, and libgomp would wait for them for ever.
bool forked = false;
[[maybe_unused]] const int kWatchesForks = pthread_atfork(nullptr, nullptr, [] { forked = true; });

const OpenMp& open_mp() {
  static const OpenMp found = [] {
    void* library = dlopen("libgomp.so.1", RTLD_NOW);
    if (library == nullptr) return OpenMp{};
    return OpenMp{reinterpret_cast<decltype(OpenMp::parallel)>(dlsym(library, "GOMP_parallel")),
                  reinterpret_cast<decltype(OpenMp::max_threads)>(dlsym(library, "omp_get_max_threads")),
                  reinterpret_cast<decltype(OpenMp::thread_number)>(dlsym(library, "omp_get_thread_num"))};
  }();
  return found;
}

bool has_pool() { return !forked && open_mp().parallel != nullptr; }

}  // namespace

int pool_size() { return has_pool() ? open_mp().max_threads() : 1; }

int pool_thread() { return has_pool() ? open_mp().thread_number() : 0; }

void run_on_pool(int threads, void (*work)(void*), void* argument) {
  if (threads > 1 && has_pool()) {
    open_mp().parallel(work, argument, threads, 0);
  } else {
    work(argument);
  }
}

}  // namespace jumar
