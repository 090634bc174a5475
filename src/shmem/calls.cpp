#include "shmem/calls.h"

#include "shmem/error.h"
#include "shmem/job.h"

using jumar::Program;
using namespace jumar::shmem;

namespace {

std::byte* pointer(int64_t bits) {
  return reinterpret_cast<std::byte*>(bits);  // NOLINT(performance-no-int-to-ptr)
}

Await await_in(Program& program) {
  return [&program](const auto& ready, const auto& describe) { program.await(ready, describe); };
}

}  // namespace

int64_t jumar_shmem_my_pe(Program& /*program*/, const int64_t* /*arguments*/) { return current_job()->world().rank(); }

int64_t jumar_shmem_n_pes(Program& /*program*/, const int64_t* /*arguments*/) { return current_job()->world().size(); }

int64_t jumar_shmem_team_my_pe(Program& /*program*/, const int64_t* a) {
  const auto job = current_job();
  return job->teams().at(a[0]).place_of(job->world().rank());
}

int64_t jumar_shmem_team_n_pes(Program& /*program*/, const int64_t* a) {
  const Team team = current_job()->teams().at(a[0]);
  return team.size == 0 ? -1 : team.size;
}

int64_t jumar_shmem_team_translate_pe(Program& /*program*/, const int64_t* a) {
  return current_job()->teams().translate(a[0], a[1], a[2]);
}

int64_t jumar_shmem_symm_at(Program& /*program*/, const int64_t* a) {
  return reinterpret_cast<int64_t>(current_job()->world().address_on(a[1], pointer(a[0])));
}

int64_t jumar_shmem_put(Program& /*program*/, const int64_t* a) {
  current_job()->world().put(a[3], pointer(a[0]), pointer(a[1]), a[2]);
  return 0;
}

int64_t jumar_shmem_get(Program& /*program*/, const int64_t* a) {
  current_job()->world().get(a[3], pointer(a[1]), pointer(a[0]), a[2]);
  return 0;
}

int64_t jumar_shmem_put_value(Program& /*program*/, const int64_t* a) {
  current_job()->world().update(a[3], pointer(a[0]), {.op = Op::kSet, .width = a[2], .value = a[1]});
  return 0;
}

int64_t jumar_shmem_get_value(Program& /*program*/, const int64_t* a) {
  return current_job()->world().update(a[2], pointer(a[0]), {.op = Op::kFetch, .width = a[1]});
}

int64_t jumar_shmem_signal(Program& /*program*/, const int64_t* a) {
  current_job()->world().update(a[4], pointer(a[0]), signal_update(a[2], a[3], a[1]));
  return 0;
}

int64_t jumar_shmem_put_signal(Program& /*program*/, const int64_t* a) {
  const auto job = current_job();
  const Update signal = signal_update(a[5], a[6], a[4]);
  job->world().put(a[7], pointer(a[0]), pointer(a[1]), a[2]);
  job->world().update(a[7], pointer(a[3]), signal);
  return 0;
}

int64_t jumar_shmem_atomic(Program& /*program*/, const int64_t* a) {
  return current_job()->world().update(a[5], pointer(a[0]), atomic_update(a[2], a[3], a[1], a[4] != 0));
}

int64_t jumar_shmem_compare_swap(Program& /*program*/, const int64_t* a) {
  const Update swap{.op = Op::kCompareSwap, .width = a[3], .value = a[2], .expected = a[1]};
  return current_job()->world().update(a[4], pointer(a[0]), swap);
}

int64_t jumar_shmem_fence(Program& /*program*/, const int64_t* /*arguments*/) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return 0;
}

int64_t jumar_shmem_wait(Program& program, const int64_t* a) {
  wait_for_slots(pointer(a[0]), a[1], {.value = a[2], .width = a[3]}, await_in(program));
  return 0;
}

int64_t jumar_shmem_wait_until(Program& program, const int64_t* a) {
  const Condition condition{.comparison = a[1], .value = a[2], .width = a[3], .is_unsigned = a[4] != 0};
  return wait_until(pointer(a[0]), condition, await_in(program));
}

int64_t jumar_shmem_barrier(Program& program, const int64_t* a) {
  const int64_t team = a[0];
  const auto job = current_job();
  if (job->teams().at(team).size == 0) return 0;
  const uint64_t before = job->barriers_passed(team);
  program.barrier([&](Program& last) { job->barrier(team, await_in(last)); });
  // One program meets the other ranks for the whole grid, at the barrier that it is at itself.
  if (job->barriers_passed(team) == before) {
    throw Error("this program is at a barrier of team {}, but another of its grid is at a different barrier", team);
  }
  return 0;
}
