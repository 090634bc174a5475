// Access to the heaps of ranks on other hosts.
//
// Each access is a request that a thread of the target carries out and answers. So it finishes while the target is busy
// or idle, its bounds are checked where it lands, and it is atomic together with the accesses of that host's own ranks.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "shmem/mailbox.h"
#include "shmem/wire.h"
#include "shmem/word.h"

namespace jumar::shmem {

// The job's secret. A message without it is dropped.
using Key = std::array<uint64_t, 4>;

class Network final : private Wire::Receiver {
 public:
  // `addresses` has one entry for each rank; those of this host are empty.
  Network(std::unique_ptr<Wire> wire, int rank, const std::vector<std::string>& addresses, const Key& key,
          std::span<std::byte> heap, Mailbox& mailbox);
  ~Network() override;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  void put(int pe, size_t offset, std::span<const std::byte> data);
  void get(int pe, size_t offset, std::span<std::byte> data);
  int64_t update(int pe, size_t offset, const Update& update);
  // These two do nothing for a rank that is gone.
  void leave_note(int pe, uint64_t turn, const Note& note);
  void say_goodbye(int pe);

  [[nodiscard]] Presence presence(int pe) const;

  // Stops serving. Every rank is then out of reach.
  void stop();

 private:
  using Clock = std::chrono::steady_clock;
  struct Header;

  struct Peer {
    bool reachable = false;
    bool left = false;
    Clock::time_point heard;
  };

  struct Request {
    int pe;
    std::optional<std::string> answer;
  };

  std::string compose(Header header, std::span<const std::byte> body) const;
  uint64_t ask(int pe, Header header, std::span<const std::byte> body = {});
  // Empty if the rank is out of reach.
  std::optional<std::string> await(uint64_t id);
  std::string answer(int pe, uint64_t id);
  void in_chunks(int pe, size_t bytes, const std::function<uint64_t(size_t start, size_t size)>& request,
                 const std::function<void(size_t start, const std::string& answer)>& finish);

  void serve();
  void keep_alive();
  void receive(std::string_view message) override;
  void disconnect(int peer) override;
  // The body of the answer, or nothing for a request that no rank would make.
  std::optional<std::span<const std::byte>> carry_out(const Header& header, std::string_view body, int64_t& result);

  std::unique_ptr<Wire> wire_;
  int rank_;
  Key key_;
  std::span<std::byte> heap_;
  Mailbox& mailbox_;
  int wake_ = -1;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Peer> peers_;
  std::map<uint64_t, Request> requests_;
  std::vector<std::pair<int, std::string>> outbox_;
  uint64_t last_id_ = 0;
  bool stopping_ = false;
  std::thread server_;
};

}  // namespace jumar::shmem
