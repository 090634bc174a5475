// Flags between a core's pipes, and signals between cores.
#include <algorithm>
#include <span>
#include <utility>

#include "machine/run.h"

namespace jumar::machine {
namespace {

constexpr std::array kPipeNames{"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};

// Null where this kind of core lacks one of the pipes.
uint8_t* flag_of(Core& core, Pipe from, Pipe to, int id) {
  const auto has = [&](Pipe pipe) {
    return core.identity.is_cube ? pipe != Pipe::V : pipe != Pipe::M && pipe != Pipe::Mte1 && pipe != Pipe::Fix;
  };
  if (from == Pipe::All || to == Pipe::All) core.fail("a flag joins two pipes, and PIPE_ALL is not one");
  if (id < 0 || id >= kEventIds) core.fail("the event id is {}; it must be 0 to {}", id, kEventIds - 1);
  return has(from) && has(to) ? &core.flags[static_cast<size_t>(from)][static_cast<size_t>(to)][id] : nullptr;
}

// Once every sender has set the flag, every receiver gets it.
void deliver(Signals& signals, int mode, int id, const auto& each_sender, const auto& each_receiver) {
  bool complete = true;
  each_sender([&](int64_t core) { complete = complete && signals.flags[core].sent[mode][id] > 0; });
  if (!complete) return;
  each_sender([&](int64_t core) { --signals.flags[core].sent[mode][id]; });
  each_receiver([&](int64_t core) { ++signals.flags[core].received[id]; });
}

void use_mailbox(const void* area, int64_t sender, int64_t event, bool posting) {
  Core& core = Core::current();
  if (core.identity.is_cube) return;
  const auto attempt = [&](Signals& signals) {
    return std::exchange(signals.mailboxes[{area, sender, event}], posting) != posting;
  };
  if (core.run.await(core, attempt)) return;
  core.fail("deadlock: event {} of block {} is never {}: {}", event, sender, posting ? "taken" : "set",
            core.run.why_stuck());
}

}  // namespace

void set_flag(Pipe from, Pipe to, int id) {
  uint8_t* flag = flag_of(Core::current(), from, to, id);
  if (flag != nullptr && *flag < UINT8_MAX) ++*flag;
}

void wait_flag(Pipe from, Pipe to, int id) {
  Core& core = Core::current();
  uint8_t* flag = flag_of(core, from, to, id);
  if (flag == nullptr || (*flag)-- > 0) return;
  core.fail("an unmatched wait: no SetFlag for {}_{} with event id {} comes before it, so the chip would hang",
            kPipeNames[static_cast<size_t>(from)], kPipeNames[static_cast<size_t>(to)], id);
}

void set_cross_flag(int mode, int id) {
  Core& core = Core::current();
  const Task task = core.run.launch.task;
  if (mode < 0 || mode > 2) core.fail("the mode of a cross-core flag is {}; this chip has 0, 1 and 2", mode);
  if (mode == 2 && (task.cubes == 0 || task.vectors == 0)) {
    core.fail("mode 2 joins cube and vector cores, and this kernel has one kind; see KERNEL_TASK_TYPE_DEFAULT");
  }
  id %= kCrossFlags;
  const int64_t per_block = task.cubes + task.vectors;
  const auto cores_of = [&](bool cubes) {
    return [&, cubes](const auto& visit) {
      const int64_t first = mode == 0 ? 0 : core.identity.block * per_block;
      for (int64_t other = first; other < (mode == 0 ? core.run.cores : first + per_block); ++other) {
        if ((other % per_block < task.cubes) == cubes) visit(other);
      }
    };
  };
  const bool is_cube = core.identity.is_cube;
  core.run.await(core, [&](Signals& signals) {
    signals.flags.resize(core.run.cores);
    ++signals.flags[core.number].sent[mode][id];
    deliver(signals, mode, id, cores_of(is_cube), cores_of(mode == 2 ? !is_cube : is_cube));
    return true;
  });
}

void wait_cross_flag(int id) {
  Core& core = Core::current();
  const auto attempt = [&](Signals& signals) {
    if (signals.flags.empty() || signals.flags[core.number].received[id % kCrossFlags] == 0) return false;
    --signals.flags[core.number].received[id % kCrossFlags];
    return true;
  };
  if (core.run.await(core, attempt)) return;
  core.fail("an unmatched wait: cross-core flag {} never arrives, as {}", id, core.run.why_stuck());
}

void sync_all(bool cubes_too, int64_t cores) {
  Core& core = Core::current();
  if (core.identity.is_cube && !cubes_too) return;
  const Launch& launch = core.run.launch;
  const int64_t wanted = cubes_too ? core.run.cores : cores > 0 ? cores : launch.blocks * launch.task.vectors;
  int64_t round = 0, arrived = 0;
  core.run.await(core, [&](Signals& signals) {
    Signals::Barrier& barrier = signals.barriers[cubes_too ? 1 : 0];
    round = barrier.round;
    if (++barrier.arrived >= wanted) barrier = {0, round + 1};
    return true;
  });
  const auto passed = [&](Signals& signals) {
    const Signals::Barrier& barrier = signals.barriers[cubes_too ? 1 : 0];
    arrived = barrier.arrived;
    return barrier.round != round;
  };
  if (core.run.await(core, passed)) return;
  core.fail("deadlock: {} of {} cores reach this SyncAll; {}", arrived, wanted, core.run.why_stuck());
}

void post(const void* area, int64_t sender, int64_t event) { use_mailbox(area, sender, event, true); }
void take(const void* area, int64_t sender, int64_t event) { use_mailbox(area, sender, event, false); }

void invalidate(const void* address) { Core::current().note_global(address); }

}  // namespace jumar::machine
