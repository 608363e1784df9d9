#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "protocol/amqp10/link.h"
#include "protocol/amqp10/windows.h"

namespace waybill::protocol::amqp10 {

/// A link on which the client receives.
struct OutgoingLink : Link {
  session::ConsumerLink* consumer = nullptr;  ///< Null for management.
  bool drains = false;                        ///< As the client last said.
};

/// A session's outgoing links: their credit, their deliveries and the outcomes of those.
class Consuming final : public session::DeliverySink {
 public:
  using All = std::map<std::uint32_t, OutgoingLink>;

  Consuming(Channel& channel, Windows& windows, Detacher& detacher);

  [[nodiscard]] session::ConsumerLinks& links() { return links_; }
  [[nodiscard]] const session::ConsumerLinks& links() const { return links_; }
  [[nodiscard]] const All& all() const { return all_; }
  [[nodiscard]] OutgoingLink* find(std::uint32_t handle) {
    const auto found = all_.find(handle);
    return found != all_.end() ? &found->second : nullptr;
  }

  /// Sends `answer`, with the source as it is in force, unless it refuses.
  [[nodiscard]] Result<> attach(Link link, wire::Terminus source, const wire::Value& properties,
                                wire::Attach answer);
  /// Its deliveries stay until `Deliveries::recover_cancelled`.
  void forget(std::uint32_t handle);
  [[nodiscard]] Progress release(broker::Return how);

  void on(OutgoingLink& link, const wire::Flow& flow);
  [[nodiscard]] Result<Progress> on(const wire::Disposition& disposition);

  /// The handle of the management link of that name, if it has credit.
  [[nodiscard]] Result<std::uint32_t> response_handle(std::string_view name);
  void send_response(std::uint32_t handle, std::string_view message);

  [[nodiscard]] bool is_held_up() const override { return channel_.is_held_up(); }
  [[nodiscard]] bool has_room() override;
  [[nodiscard]] bool has_room_for_reply() override;
  [[nodiscard]] bool takes_whole(std::size_t body_bytes) override {
    return output_.affords(body_bytes);
  }
  void deliver(session::ConsumerLink& consumer, std::uint64_t tag, const broker::Message& message,
               bool redelivered) override;
  void on_cancelled(const session::ConsumerLink& consumer) override;
  void on_timeout(std::chrono::milliseconds timeout) override;

 private:
  [[nodiscard]] Result<session::ConsumerLink*> subscribe(const Link& link,
                                                         const wire::Terminus& source,
                                                         const wire::Value& properties,
                                                         Buffer& filter);
  [[nodiscard, gnu::noinline]] bool deliver_streamed(OutgoingLink& link,
                                                     const wire::TransferHead& head,
                                                     const wire::Outgoing& message);
  [[gnu::noinline]] void refuse_too_large(const OutgoingLink& link);
  void accept_sent_settled();
  void send_flow(const OutgoingLink& link);
  /// Whether its queue may still have something for it.
  [[nodiscard]] bool may_get_more(const OutgoingLink& link);
  void end_drains();

  Channel& channel_;
  session::Session& session_;
  Output& output_;
  Windows& windows_;
  Detacher& detacher_;
  All all_;
  std::set<std::uint32_t> draining_;
  std::uint64_t last_delivery_ = 0;
  std::optional<Error> failure_;  ///< Of a delivery, within which the session cannot be ended.
  session::Deadline failing_{[this] { channel_.fail_with(*failure_); }};
  std::vector<std::uint64_t> sent_settled_;  ///< Tags that the broker has to accept by itself.
  session::Deadline accepting_{[this] { accept_sent_settled(); }};
  session::Deadline drain_look_{[this] { end_drains(); }};
  Output::RoomWait room_wait_{[this] { links_.resume(); }};
  session::ConsumerLinks links_;
};

}  // namespace waybill::protocol::amqp10
