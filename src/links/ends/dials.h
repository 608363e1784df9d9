#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <thread>

#include "links/address.h"
#include "net/event_loop.h"
#include "net/stream.h"

namespace waybill::links {

/// Looks names up, connects and shakes hands for TLS, on threads that last as long as that takes.
/// The core thread makes every call. Destroying it waits for look-ups that are under way.
class Dials {
 public:
  /// Letting go of it calls it off.
  struct Dial {
    std::function<void()> on_ended;
    std::optional<Parsed<net::Stream>> outcome;
  };

  /// `loop` must outlive it.
  explicit Dials(net::EventLoop& loop) : loop_(loop) {}

  [[nodiscard]] std::shared_ptr<Dial> start(const Address& address, std::function<void()> on_ended);

 private:
  struct Request {
    Address address;
    std::weak_ptr<Dial> dial;
  };
  struct Worker {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  void start_waiting();

  net::EventLoop& loop_;
  std::deque<Request> waiting_;
  std::list<Worker> workers_;
};

}  // namespace waybill::links
