#pragma once

#include <cstdint>
#include <map>

#include "protocol/amqp10/consuming.h"
#include "protocol/amqp10/management.h"
#include "protocol/amqp10/publishing.h"

namespace waybill::protocol::amqp10 {

/// What a session has from `begin` to `end`. It attaches and detaches links, and hands each other
/// frame to the part that it is for.
class Links final : private Detacher {
 public:
  Links(Channel& channel, const wire::Begin& begin);

  [[nodiscard]] const Windows& windows() const { return windows_; }
  [[nodiscard]] Publishing& publishing() { return publishing_; }
  [[nodiscard]] const Publishing& publishing() const { return publishing_; }
  [[nodiscard]] const Consuming& consuming() const { return consuming_; }
  [[nodiscard]] std::size_t size() const {
    return publishing_.all().size() + consuming_.all().size();
  }

  [[nodiscard]] Result<> on_frame(const Body& body);
  /// Gives back all that it holds.
  [[nodiscard]] Progress release(broker::Return how);

 private:
  /// A handle that the client may not use again yet.
  struct Slot {
    bool detach_sent = false;
    broker::ObjectId own_queue{};
  };

  void detach(const Link& link, const Error& error) override;

  [[nodiscard, gnu::noinline]] Result<> on_other(const Body& body);
  [[nodiscard, gnu::noinline]] Result<> on_disposition(const wire::Value& performative);
  [[nodiscard]] Result<> on(const wire::Attach& attach);
  [[nodiscard]] Result<> on(const wire::Flow& flow);
  [[nodiscard]] Result<> on(const wire::Detach& detach);
  [[nodiscard]] Result<> open_link(const wire::Attach& attach, wire::Attach answer);
  /// Gives the link a new queue, and that queue's address.
  [[nodiscard]] Result<> make_own_queue(Link& link);
  void delete_own_queue(Slot& slot);
  /// Passes for a link that is being detached, whose frames may still be on their way.
  [[nodiscard, gnu::noinline]] Result<> check_detaching(std::uint32_t handle) const;

  Channel& channel_;
  session::Session& session_;
  Windows windows_;
  Consuming consuming_;
  Management management_;
  Publishing publishing_;
  std::map<std::uint32_t, Slot> slots_;
};

}  // namespace waybill::protocol::amqp10
