// A Wire of UCX's active messages. Python compiles this at first use, so that Jumar itself builds without UCX.
#include "shmem/wire.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <poll.h>
#include <ucp/api/ucp.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace jumar::shmem {
namespace {

constexpr unsigned kMessageId = 1;
constexpr std::chrono::seconds kClosingTime{1};

void require(ucs_status_t status, const std::string& step) {
  if (status != UCS_OK) throw std::runtime_error("UCX could not " + step + ": " + ucs_status_string(status));
}

std::string interface_with(const std::string& address) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) first = nullptr;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> all(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    std::array<char, NI_MAXHOST> text{};
    if (entry->ifa_addr == nullptr) continue;
    const socklen_t size = entry->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    if (getnameinfo(entry->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) continue;
    if (address == text.data()) return entry->ifa_name;
  }
  throw std::runtime_error("no network interface has the address " + address + ". Set UCX_NET_DEVICES");
}

using Context = std::unique_ptr<ucp_context, decltype(&ucp_cleanup)>;
using UcpWorker = std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)>;

// Left alone, UCX would listen on every interface.
Context open_context(const std::string& local) {
  ucp_config_t* read = nullptr;
  require(ucp_config_read(nullptr, nullptr, &read), "read its settings");
  const std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)> config(read, ucp_config_release);
  if (std::getenv("UCX_TLS") == nullptr && std::getenv("UCX_NET_DEVICES") == nullptr) {
    require(ucp_config_modify(read, "TLS", "tcp"), "choose TCP");
    require(ucp_config_modify(read, "NET_DEVICES", interface_with(local).c_str()), "choose an interface");
  }
  ucp_params_t wanted{};
  wanted.field_mask = UCP_PARAM_FIELD_FEATURES;
  wanted.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  require(ucp_init(&wanted, read, &context), "start on the interface of " + local + " or UCX_NET_DEVICES");
  return {context, ucp_cleanup};
}

UcpWorker open_worker(const Context& context) {
  ucp_worker_params_t wanted{};
  wanted.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  wanted.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  require(ucp_worker_create(context.get(), &wanted, &worker), "make a worker");
  return {worker, ucp_worker_destroy};
}

class UcxWire final : public Wire {
 public:
  explicit UcxWire(const std::string& local) : context_(open_context(local)), worker_(open_worker(context_)) {
    require(ucp_worker_get_efd(worker_.get(), &events_), "wait for events");
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                         UCP_AM_HANDLER_PARAM_FIELD_ARG | UCP_AM_HANDLER_PARAM_FIELD_FLAGS;
    handler.id = kMessageId;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_message;
    handler.arg = this;
    require(ucp_worker_set_am_recv_handler(worker_.get(), &handler), "receive messages");
  }

  ~UcxWire() override {
    const ucp_request_param_t plain{};
    std::vector<ucs_status_ptr_t> requests;
    for (const auto& [peer, link] : links_) {
      if (!link.broken) requests.push_back(ucp_ep_flush_nbx(link.endpoint, &plain));
    }
    finish(requests);
    ucp_request_param_t force{};
    force.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    force.flags = UCP_EP_CLOSE_FLAG_FORCE;
    for (const auto& [peer, link] : links_) requests.push_back(ucp_ep_close_nbx(link.endpoint, &force));
    for (const Sending& sending : sending_) requests.push_back(sending.request);
    finish(requests);
  }

  UcxWire(const UcxWire&) = delete;
  UcxWire& operator=(const UcxWire&) = delete;

  std::string address() override {
    ucp_worker_attr_t found{};
    found.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
    require(ucp_worker_query(worker_.get(), &found), "tell its address");
    std::string bytes(reinterpret_cast<const char*>(found.address), found.address_length);
    ucp_worker_release_address(worker_.get(), found.address);
    return bytes;
  }

  void connect(int peer, const std::string& address) override {
    ucp_ep_params_t wanted{};
    wanted.field_mask =
        UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    wanted.address = reinterpret_cast<const ucp_address_t*>(address.data());
    wanted.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    wanted.err_handler = {on_error, this};
    ucp_ep_h endpoint = nullptr;
    require(ucp_ep_create(worker_.get(), &wanted, &endpoint), "connect to rank " + std::to_string(peer));
    links_[peer].endpoint = endpoint;
  }

  void send(int peer, std::string message) override {
    Link& link = links_.at(peer);
    if (link.broken) return;
    ucp_request_param_t eager{};
    eager.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    eager.flags = UCP_AM_SEND_FLAG_EAGER;
    Sending& sending = sending_.emplace_back(Sending{std::move(message)});
    sending.request =
        ucp_am_send_nbx(link.endpoint, kMessageId, nullptr, 0, sending.bytes.data(), sending.bytes.size(), &eager);
    if (UCS_PTR_IS_ERR(sending.request)) link.broken = true;
    if (!UCS_PTR_IS_PTR(sending.request)) sending_.pop_back();
  }

  void poll(Receiver& receiver, int wake, int milliseconds) override {
    receiver_ = &receiver;
    bool happened = ucp_worker_progress(worker_.get()) != 0;
    receiver_ = nullptr;
    sending_.remove_if([](const Sending& sending) {
      const bool done = ucp_request_check_status(sending.request) != UCS_INPROGRESS;
      if (done) ucp_request_free(sending.request);
      return done;
    });
    for (auto& [peer, link] : links_) {
      if (!link.broken || link.reported) continue;
      link.reported = happened = true;
      receiver.disconnect(peer);
    }
    if (happened || std::exchange(received_, false) || ucp_worker_arm(worker_.get()) != UCS_OK) return;
    std::array<pollfd, 2> files = {{{events_, POLLIN, 0}, {wake, POLLIN, 0}}};
    ::poll(files.data(), files.size(), milliseconds);
  }

 private:
  struct Link {
    ucp_ep_h endpoint = nullptr;
    bool broken = false;
    bool reported = false;
  };

  // UCX reads the bytes until the request is done.
  struct Sending {
    std::string bytes;
    ucs_status_ptr_t request = nullptr;
  };

  static ucs_status_t on_message(void* wire, const void* /*header*/, size_t /*header_size*/, void* data, size_t size,
                                 const ucp_am_recv_param_t* details) {
    auto& self = *static_cast<UcxWire*>(wire);
    if (self.receiver_ != nullptr && (details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) == 0) {
      self.receiver_->receive({static_cast<const char*>(data), size});
      self.received_ = true;
    }
    return UCS_OK;
  }

  static void on_error(void* wire, ucp_ep_h endpoint, ucs_status_t /*status*/) {
    for (auto& [peer, link] : static_cast<UcxWire*>(wire)->links_) link.broken |= link.endpoint == endpoint;
  }

  // Gives the requests a bounded time, and then lets go of them all.
  void finish(std::vector<ucs_status_ptr_t>& requests) {
    const auto deadline = std::chrono::steady_clock::now() + kClosingTime;
    for (ucs_status_ptr_t request : requests) {
      if (!UCS_PTR_IS_PTR(request)) continue;
      while (ucp_request_check_status(request) == UCS_INPROGRESS && std::chrono::steady_clock::now() < deadline) {
        if (ucp_worker_progress(worker_.get()) == 0) ::poll(nullptr, 0, 1);
      }
      ucp_request_free(request);
    }
    requests.clear();
  }

  // These two outlive the worker, which may use them to its end.
  std::map<int, Link> links_;
  std::list<Sending> sending_;
  Context context_;
  UcpWorker worker_;
  int events_ = -1;
  Receiver* receiver_ = nullptr;
  bool received_ = false;
};

}  // namespace
}  // namespace jumar::shmem

extern "C" __attribute__((visibility("default"))) jumar::shmem::Wire* jumar_open_wire(const char* local) {
  return new jumar::shmem::UcxWire(local);
}
