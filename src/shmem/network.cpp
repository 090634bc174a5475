#include "shmem/network.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <type_traits>
#include <utility>

#include "runtime/program.h"
#include "shmem/error.h"

namespace jumar::shmem {
namespace {

using namespace std::chrono_literals;

constexpr size_t kChunk = size_t{256} << 10;
constexpr size_t kChunksInFlight = 8;
// A host that loses power or its cable closes no connection.
constexpr auto kBeat = 500ms;
constexpr auto kSilence = 7s;
constexpr int kNapMilliseconds = 100;

enum Kind : uint8_t { kBeatOnly, kAnswer, kPut, kGet, kUpdate, kNote, kGoodbye };

// Takes the same time wherever the keys differ.
bool same(const Key& a, const Key& b) {
  uint64_t difference = 0;
  for (size_t k = 0; k < a.size(); ++k) difference |= a[k] ^ b[k];
  return difference == 0;
}

}  // namespace

// Changing it calls for a new PROTOCOL in python/jumar/dist/bootstrap.py.
struct Network::Header {
  uint64_t kind = kBeatOnly;
  uint64_t offset = 0;  // for a note, its turn
  uint64_t bytes = 0;
  uint64_t op = 0;
  uint64_t is_float = 0;
  int64_t value = 0;
  int64_t expected = 0;
  uint64_t id = 0;
  uint64_t from = 0;
  Key key{};
};

Network::Network(std::unique_ptr<Wire> wire, int rank, const std::vector<std::string>& addresses, const Key& key,
                 std::span<std::byte> heap, Mailbox& mailbox)
    : wire_(std::move(wire)), rank_(rank), key_(key), heap_(heap), mailbox_(mailbox), peers_(addresses.size()) {
  static_assert(std::has_unique_object_representations_v<Header>, "padding would send this process's stack");
  for (int pe = 0; pe < std::ssize(addresses); ++pe) {
    if (addresses[pe].empty()) continue;
    wire_->connect(pe, addresses[pe]);
    peers_[pe] = {.reachable = true, .heard = Clock::now()};
  }
  wake_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (wake_ < 0) throw Error("cannot start the network's thread: too many open files");
  server_ = std::thread([this] { serve(); });
}

Network::~Network() {
  stop();
  close(wake_);
}

void Network::stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(stopping_, true)) return;
  }
  eventfd_write(wake_, 1);
  server_.join();
  wire_.reset();
}

Presence Network::presence(int pe) const {
  const std::scoped_lock lock(mutex_);
  if (peers_[pe].left) return Presence::kLeft;
  return peers_[pe].reachable ? Presence::kHere : Presence::kLost;
}

// Asking.

std::string Network::compose(Header header, std::span<const std::byte> body) const {
  header.from = rank_;
  header.key = key_;
  std::string message;
  message.reserve(sizeof header + body.size());
  message.append(reinterpret_cast<const char*>(&header), sizeof header);
  if (!body.empty()) message.append(reinterpret_cast<const char*>(body.data()), body.size());
  return message;
}

uint64_t Network::ask(int pe, Header header, std::span<const std::byte> body) {
  // The body is the user's memory and may fault, so it is copied before the lock is taken.
  std::string message = compose(header, body);
  const std::scoped_lock lock(mutex_);
  const uint64_t id = ++last_id_;
  std::memcpy(message.data() + offsetof(Header, id), &id, sizeof id);
  requests_.emplace(id, Request{.pe = pe});
  if (peers_[pe].reachable) outbox_.emplace_back(pe, std::move(message));
  eventfd_write(wake_, 1);
  return id;
}

std::optional<std::string> Network::await(uint64_t id) {
  std::unique_lock lock(mutex_);
  Request& request = requests_.at(id);
  const int pe = request.pe;
  const auto settled = [&] { return request.answer || !peers_[pe].reachable; };
  const bool in_time = changed_.wait_for(lock, kSilence, settled) ||
                       changed_.wait_for(lock, std::chrono::duration<double>(std::min(wait_timeout(), 1e6)), settled);
  std::optional<std::string> answer = std::move(request.answer);
  requests_.erase(id);
  if (!in_time) throw Error("rank {} is alive, but did not answer within JUMAR_WAIT_TIMEOUT", pe);
  return answer;
}

std::string Network::answer(int pe, uint64_t id) {
  if (std::optional<std::string> answer = await(id)) return std::move(*answer);
  throw Error("rank {} is on another host and {}", pe,
              presence(pe) == Presence::kLeft ? "has ended" : "has died or cannot be reached");
}

void Network::in_chunks(int pe, size_t bytes, const std::function<uint64_t(size_t, size_t)>& request,
                        const std::function<void(size_t, const std::string&)>& finish) {
  std::deque<uint64_t> flying;
  try {
    for (size_t asked = 0, done = 0; done < bytes; done += kChunk) {
      for (; asked < bytes && flying.size() < kChunksInFlight; asked += kChunk) {
        flying.push_back(request(asked, std::min(kChunk, bytes - asked)));
      }
      finish(done, answer(pe, flying.front()));
      flying.pop_front();
    }
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    for (const uint64_t id : flying) requests_.erase(id);
    throw;
  }
}

void Network::put(int pe, size_t offset, std::span<const std::byte> data) {
  const auto request = [&](size_t start, size_t size) {
    return ask(pe, {.kind = kPut, .offset = offset + start, .bytes = size}, data.subspan(start, size));
  };
  in_chunks(pe, data.size(), request, [](size_t, const std::string&) {});
}

void Network::get(int pe, size_t offset, std::span<std::byte> data) {
  const auto request = [&](size_t start, size_t size) {
    return ask(pe, {.kind = kGet, .offset = offset + start, .bytes = size});
  };
  in_chunks(pe, data.size(), request, [&](size_t start, const std::string& chunk) {
    if (chunk.size() != std::min(kChunk, data.size() - start)) throw Error("rank {} sent a damaged answer", pe);
    std::memcpy(data.data() + start, chunk.data(), chunk.size());
  });
}

int64_t Network::update(int pe, size_t offset, const Update& update) {
  const std::string body = answer(pe, ask(pe, {.kind = kUpdate,
                                               .offset = offset,
                                               .bytes = static_cast<uint64_t>(update.width),
                                               .op = static_cast<uint64_t>(update.op),
                                               .is_float = update.is_float,
                                               .value = update.value,
                                               .expected = update.expected}));
  int64_t before = 0;
  if (body.size() != sizeof before) throw Error("rank {} sent a damaged answer", pe);
  std::memcpy(&before, body.data(), sizeof before);
  return before;
}

void Network::leave_note(int pe, uint64_t turn, const Note& note) {
  await(ask(pe, {.kind = kNote, .offset = turn}, std::as_bytes(std::span(note))));
}

void Network::say_goodbye(int pe) { await(ask(pe, {.kind = kGoodbye})); }

// Serving.

void Network::serve() {
  Clock::time_point next_beat;
  for (bool last = false; !last;) {
    if (Clock::now() >= next_beat) {
      keep_alive();
      next_beat = Clock::now() + kBeat;
    }
    eventfd_t ignored = 0;
    eventfd_read(wake_, &ignored);
    std::vector<std::pair<int, std::string>> messages;
    {
      const std::scoped_lock lock(mutex_);
      messages.swap(outbox_);
      last = stopping_;
    }
    for (auto& [pe, message] : messages) wire_->send(pe, std::move(message));
    if (!last) wire_->poll(*this, wake_, kNapMilliseconds);
  }
  for (int pe = 0; pe < std::ssize(peers_); ++pe) disconnect(pe);
}

void Network::keep_alive() {
  const std::scoped_lock lock(mutex_);
  for (int pe = 0; pe < std::ssize(peers_); ++pe) {
    Peer& peer = peers_[pe];
    peer.reachable = peer.reachable && Clock::now() - peer.heard < kSilence;
    if (peer.reachable) outbox_.emplace_back(pe, compose({}, {}));
  }
  changed_.notify_all();
}

void Network::disconnect(int peer) {
  const std::scoped_lock lock(mutex_);
  peers_[peer].reachable = false;
  changed_.notify_all();
}

void Network::receive(std::string_view message) {
  Header header;
  if (message.size() < sizeof header) return;
  std::memcpy(&header, message.data(), sizeof header);
  if (!same(header.key, key_) || header.from >= peers_.size()) return;
  const std::string_view body = message.substr(sizeof header);
  const auto from = static_cast<int>(header.from);

  int64_t result = 0;
  std::string reply;
  if (const auto answer = carry_out(header, body, result)) reply = compose({.kind = kAnswer, .id = header.id}, *answer);

  const std::scoped_lock lock(mutex_);
  Peer& peer = peers_[from];
  peer.heard = Clock::now();
  peer.left = peer.left || header.kind == kGoodbye;
  if (!reply.empty() && peer.reachable) outbox_.emplace_back(from, std::move(reply));
  if (const auto request = requests_.find(header.id); header.kind == kAnswer && request != requests_.end()) {
    request->second.answer = body;
    changed_.notify_all();
  }
}

std::optional<std::span<const std::byte>> Network::carry_out(const Header& header, std::string_view body,
                                                             int64_t& result) {
  const std::span<const std::byte> done;
  if (header.kind == kGoodbye) return done;
  if (Note note; header.kind == kNote && body.size() == sizeof note) {
    std::memcpy(&note, body.data(), sizeof note);
    mailbox_.leave(static_cast<int>(header.from), header.offset, note);
    return done;
  }
  if (header.offset > heap_.size() || header.bytes > std::min(kChunk, heap_.size() - header.offset)) return {};
  const std::span<std::byte> range = heap_.subspan(header.offset, header.bytes);
  if (header.kind == kGet) return range;
  if (header.kind == kPut && body.size() == range.size()) {
    std::memcpy(range.data(), body.data(), range.size());
    return done;
  }
  if (header.kind != kUpdate || header.op > static_cast<uint64_t>(Op::kCompareSwap)) return {};
  const Update update{static_cast<Op>(header.op), std::ssize(range), header.value, header.expected,
                      header.is_float != 0};
  try {
    validate(range.data(), update);
  } catch (const Error&) {
    return {};
  }
  result = apply(range.data(), update);
  return std::as_bytes(std::span(&result, 1));
}

}  // namespace jumar::shmem
