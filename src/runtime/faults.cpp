#include "runtime/faults.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "runtime/worker.h"

namespace jumar {
namespace {

constexpr std::array kSignals{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

[[gnu::tls_model("initial-exec")]] thread_local Worker* running = nullptr;
std::array<struct sigaction, kSignals.size()> previous;
std::atomic<FaultHook> first_asked = nullptr;

void handle(int signal, siginfo_t* details, void* context) {
  if (const FaultHook hook = first_asked) hook(signal, details->si_addr, context);
  if (running != nullptr && (signal == SIGSEGV || signal == SIGBUS)) running->fault(details->si_addr);
  // The previous handler may in turn pass the signal back here; then it gets the default action.
  struct sigaction& older = previous[std::ranges::find(kSignals, signal) - kSignals.begin()];
  sigaction(signal, &older, nullptr);
  older = {};
  if (details->si_code <= 0) raise(signal);  // a real fault recurs by itself
}

bool is_ours(int signal) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  return current.sa_sigaction == handle;
}

}  // namespace

void install_fault_handler() {
  if (is_ours(kSignals[0])) return;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  struct sigaction action{};
  action.sa_sigaction = handle;
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (size_t k = 0; k < kSignals.size(); ++k) {
    if (!is_ours(kSignals[k])) sigaction(kSignals[k], &action, &previous[k]);
  }
}

void set_fault_hook(FaultHook hook) { first_asked = hook; }

// Not inlined: a fiber may have moved to another thread since its last call.
[[gnu::noinline]] Worker* route_faults(Worker* worker) { return std::exchange(running, worker); }

}  // namespace jumar
