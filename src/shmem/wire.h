// Carries messages between hosts. ucx/ has the one for real networks, which is built at first use.
#pragma once

#include <string>
#include <string_view>

namespace jumar::shmem {

// One thread uses it at a time. Messages arrive whole, in any order.
class Wire {
 public:
  class Receiver {
   public:
    virtual ~Receiver() = default;
    // A message may come from anyone who can reach the wire.
    virtual void receive(std::string_view message) = 0;
    virtual void disconnect(int peer) = 0;
  };

  // Delivers what it still can, for a bounded time.
  virtual ~Wire() = default;

  // What another wire needs to connect to this one.
  virtual std::string address() = 0;
  virtual void connect(int peer, const std::string& address) = 0;
  virtual void send(int peer, std::string message) = 0;

  // Reports what has happened. If nothing has, it sleeps until something does, `wake` is readable, or the time is up.
  virtual void poll(Receiver& receiver, int wake, int milliseconds) = 0;
};

// The entry point of a wire's library, `jumar_open_wire`. The wire uses the network of the IP address `local`.
using OpenWire = Wire*(const char* local);

}  // namespace jumar::shmem
