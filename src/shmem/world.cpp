#include "shmem/world.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "shmem/error.h"

namespace jumar::shmem {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookInterval = 100ms;
// A rank may send its last signal and end at once. Waits get this long to see that signal.
constexpr auto kGrace = 500ms;

}  // namespace

std::string name_ranks(const std::vector<int>& ranks) {
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fmt::join(ranks, ", "));
}

World::World(int rank, int size, const std::vector<int>& neighbours, size_t heap_bytes, int file)
    : rank_(rank),
      segment_(file, static_cast<int>(neighbours.size()), heap_bytes,
               static_cast<int>(std::ranges::find(neighbours, rank) - neighbours.begin())),
      places_(size, kElsewhere) {
  for (int place = 0; place < std::ssize(neighbours); ++place) places_.at(neighbours[place]) = place;
  heap_ = {segment_.heap(places_.at(rank)), heap_bytes};
}

void World::connect(std::unique_ptr<Wire> wire, std::vector<std::string> addresses, const Key& key) {
  for (int pe = 0; pe < size(); ++pe) {
    if (places_[pe] != kElsewhere) addresses.at(pe).clear();
  }
  network_ = std::make_unique<Network>(std::move(wire), rank_, addresses, key, heap_, segment_.mailbox(places_[rank_]));
}

Network& World::network() const {
  if (!network_) throw Error("the ranks on other hosts are not connected");
  return *network_;
}

int World::place_of(int64_t pe) const {
  if (pe < 0 || pe >= size()) throw Error("there is no rank {}: the ranks are 0 to {}", pe, size() - 1);
  return places_[pe];
}

size_t World::offset_of(const std::byte* symmetric, int64_t bytes) const {
  const size_t offset = reinterpret_cast<uintptr_t>(symmetric) - reinterpret_cast<uintptr_t>(heap_.data());
  if (offset > heap_.size()) {
    for (int pe = 0; pe < size(); ++pe) {
      if (places_[pe] == kElsewhere) continue;
      if (const std::byte* heap = segment_.heap(places_[pe]); symmetric >= heap && symmetric < heap + heap_.size()) {
        throw Error("the address {} already points into the heap of rank {}. Pass this rank's own pointer",
                    fmt::ptr(symmetric), pe);
      }
    }
    throw Error("the address {} is outside the symmetric heap. {}", fmt::ptr(symmetric),
                segment_.holds(symmetric) ? "It is close by, so check its offset"
                                          : "Make its tensor with shmem.aclshmem_create_tensor");
  }
  if (bytes < 0) throw Error("the size is {} bytes; it cannot be negative", bytes);
  if (static_cast<size_t>(bytes) > heap_.size() - offset) {
    throw Error("{} bytes at offset {} reach outside the symmetric heap of {} bytes", bytes, offset, heap_.size());
  }
  return offset;
}

std::byte* World::address_on(int64_t pe, const std::byte* symmetric) const {
  const int place = place_of(pe);
  const size_t offset = offset_of(symmetric, 0);
  if (place == kElsewhere) {
    throw Error("rank {} is on another host, so no pointer reaches its heap. Use putmem, getmem, signals or atomics",
                pe);
  }
  return segment_.heap(place) + offset;
}

void World::put(int64_t pe, std::byte* symmetric, const std::byte* source, int64_t bytes) {
  const int place = place_of(pe);
  if (bytes == 0) return;
  const size_t offset = offset_of(symmetric, bytes);
  if (place == kElsewhere) {
    network().put(static_cast<int>(pe), offset, {source, static_cast<size_t>(bytes)});
  } else {
    std::memmove(segment_.heap(place) + offset, source, bytes);
  }
}

void World::get(int64_t pe, const std::byte* symmetric, std::byte* dest, int64_t bytes) {
  const int place = place_of(pe);
  if (bytes == 0) return;
  const size_t offset = offset_of(symmetric, bytes);
  if (place == kElsewhere) {
    network().get(static_cast<int>(pe), offset, {dest, static_cast<size_t>(bytes)});
  } else {
    std::memmove(dest, segment_.heap(place) + offset, bytes);
  }
}

int64_t World::update(int64_t pe, std::byte* symmetric, const Update& update) {
  const int place = place_of(pe);
  const size_t offset = offset_of(symmetric, update.width);
  validate(symmetric, update);
  if (place == kElsewhere) return network().update(static_cast<int>(pe), offset, update);
  return apply(segment_.heap(place) + offset, update);
}

void World::leave_note(int pe, uint64_t turn, const Note& note) {
  if (places_[pe] == kElsewhere) {
    network().leave_note(pe, turn, note);
  } else {
    segment_.mailbox(places_[pe]).leave(rank_, turn, note);
  }
}

Presence World::presence(int pe) const {
  return places_[pe] == kElsewhere ? network().presence(pe) : segment_.presence(places_[pe]);
}

void World::check() {
  const std::scoped_lock lock(watch_mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return;
  if (!lost_.empty()) throw Error("{} died or cannot be reached, so the job cannot go on", name_ranks(lost_));
  for (int pe = 0; pe < size(); ++pe) {
    if (pe != rank_ && presence(pe) == Presence::kLost) lost_.push_back(pe);
  }
  next_look_ = now + (lost_.empty() ? kLookInterval : kGrace);
}

void World::leave() {
  segment_.leave();
  for (int pe = 0; pe < size(); ++pe) {
    if (places_[pe] == kElsewhere) network().say_goodbye(pe);
  }
}

bool World::is_needed() const {
  bool needed = false;
  for (int pe = 0; network_ && pe < size(); ++pe) {
    const Presence state = presence(pe);
    if (state == Presence::kLost) return false;
    needed = needed || (places_[pe] == kElsewhere && state == Presence::kHere);
  }
  return needed;
}

void World::disconnect() {
  if (network_) network_->stop();
}

}  // namespace jumar::shmem
