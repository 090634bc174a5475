#include "shmem/teams.h"

#include "shmem/error.h"

namespace jumar::shmem {

int Team::place_of(int rank) const {
  const int64_t distance = rank - start;
  return distance >= 0 && distance % stride == 0 && distance / stride < size ? static_cast<int>(distance / stride) : -1;
}

Team Team::part(int64_t first, int64_t step, int64_t count) const {
  if (first < 0 || first >= size || step < 1 || count < 1 || count - 1 > (size - 1 - first) / step) {
    throw Error("a team with start {}, stride {} and size {} does not fit in its parent of {} ranks", first, step,
                count, size);
  }
  return {.start = rank_at(first), .stride = count == 1 ? 1 : stride * step, .size = count};
}

Team Teams::at(int64_t id) const {
  if (id == kNoTeam) return {};
  const std::scoped_lock lock(mutex_);
  if (id < 0 || id >= kMaxTeams || teams_[id].size == 0) {
    throw Error("this rank has no team {}: it was never made here, or has been destroyed", id);
  }
  return teams_[id];
}

int Teams::translate(int64_t from, int64_t place, int64_t to) const {
  const Team source = at(from);
  const Team target = at(to);
  return place >= 0 && place < source.size ? target.place_of(source.rank_at(place)) : -1;
}

uint64_t Teams::taken() const {
  const std::scoped_lock lock(mutex_);
  uint64_t bits = 0;
  for (int id = 0; id < kMaxTeams; ++id) bits |= uint64_t{teams_[id].size != 0} << id;
  return bits;
}

void Teams::add(int id, const Team& team) {
  const std::scoped_lock lock(mutex_);
  teams_.at(id) = team;
}

void Teams::destroy(int64_t id) {
  if (id == kWorldTeam) throw Error("the world team cannot be destroyed");
  if (at(id).size != 0) add(static_cast<int>(id), {});
}

}  // namespace jumar::shmem
