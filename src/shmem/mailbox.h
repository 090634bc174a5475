// How ranks meet: at each collective call, every rank leaves a note in the mailbox of every other.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

namespace jumar::shmem {

inline constexpr int kMaxRanks = 256;

using Note = std::array<int64_t, 8>;

// All zeros is an empty mailbox, so one in fresh shared memory needs no constructor.
class Mailbox {
 public:
  // `turn` counts the notes from that rank to this one, from 1.
  void leave(int from, uint64_t turn, const Note& note) {
    Slot& slot = slots_.at(from)[turn % 2];
    slot.note = note;
    slot.turn.store(turn);
  }

  [[nodiscard]] std::optional<Note> read(int from, uint64_t turn) const {
    const Slot& slot = slots_.at(from)[turn % 2];
    return slot.turn.load() == turn ? std::optional(slot.note) : std::nullopt;
  }

 private:
  struct alignas(64) Slot {
    std::atomic<uint64_t> turn;
    Note note;
  };

  // Two slots suffice: a rank cannot pass a meeting, and so get two ahead, until the other has read the one before.
  std::array<std::array<Slot, 2>, kMaxRanks> slots_;
};

// kLeft: the rank finalised or ended in good order. kLost: it was killed, crashed or fell silent.
enum class Presence : uint8_t { kHere, kLeft, kLost };

}  // namespace jumar::shmem
