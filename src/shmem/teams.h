// The teams that a rank belongs to. A team is an evenly spaced run of the world's ranks.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>

namespace jumar::shmem {

inline constexpr int kNoTeam = -1;
inline constexpr int kWorldTeam = 0;
inline constexpr int kMaxTeams = 64;

// The default has no members, and stands for a team that this rank is outside of.
struct Team {
  int64_t start = 0;
  int64_t stride = 1;
  int64_t size = 0;

  [[nodiscard]] int rank_at(int64_t place) const { return static_cast<int>(start + place * stride); }
  // -1 for a rank outside the team.
  [[nodiscard]] int place_of(int rank) const;
  // The team of `count` of these members. Throws if they do not all exist.
  [[nodiscard]] Team part(int64_t first, int64_t step, int64_t count) const;
};

class Teams {
 public:
  explicit Teams(int world_size) { teams_[kWorldTeam].size = world_size; }

  // Throws for a number that is neither a team of this rank nor kNoTeam.
  [[nodiscard]] Team at(int64_t id) const;
  // -1 if the member is not in both.
  [[nodiscard]] int translate(int64_t from, int64_t place, int64_t to) const;

  // A bit for each number in use.
  [[nodiscard]] uint64_t taken() const;
  void add(int id, const Team& team);
  void destroy(int64_t id);

 private:
  mutable std::mutex mutex_;
  std::array<Team, kMaxTeams> teams_;
};

}  // namespace jumar::shmem
