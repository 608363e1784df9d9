#pragma once

#include "links/ends/end.h"
#include "session/consumer_links.h"
#include "session/publisher_link.h"

namespace waybill::links {

/// A vhost of this broker, through a session.
class LocalEnd final : public End, private session::DeliverySink {
 public:
  LocalEnd(session::Sessions& sessions, const Address& address, const Owner& owner,
           Listener& listener);

  [[nodiscard]] Progress receive() override;
  [[nodiscard]] Progress flush() override;
  void subscribe(const Subscription& subscription) override;
  void unsubscribe() override;
  void ack(std::uint64_t tag, bool multiple) override;
  void enable_confirms() override;
  [[nodiscard]] Progress publish(Message& message, bool mandatory) override;
  void close() override { is_closed_ = true; }

 private:
  /// A delivery whose body stays on the disk until the listener has room for it.
  struct Streamed {
    std::string exchange;
    std::string routing_key;
    std::string properties;
    std::uint64_t tag = 0;
    bool redelivered = false;
    std::unique_ptr<store::BodyStream> body;
    bool has_begun = false;
  };

  [[nodiscard]] broker::Result<> take(const Find& step);
  [[nodiscard]] broker::Result<> take(const Bind& step);
  [[nodiscard]] broker::Result<> take(const Delete& step);

  [[nodiscard]] bool can_read_streamed();
  [[nodiscard]] Progress read_streamed();

  [[nodiscard]] bool has_room() override;
  [[nodiscard]] bool takes_whole(std::size_t body_bytes) override {
    return listener_.has_room(body_bytes);
  }
  void deliver(session::ConsumerLink& link, std::uint64_t tag, const broker::Message& message,
               bool redelivered) override;
  void on_cancelled(const session::ConsumerLink& link) override;
  /// It is the target that keeps the acks waiting, and a time-out would not help that.
  [[nodiscard]] bool is_held_up() const override { return true; }

  session::Sessions& sessions_;
  std::optional<session::Session> session_;
  std::optional<session::ConsumerLinks> consumers_;
  std::optional<session::PublisherLink> publisher_;
  session::ReliefWait relief_{[this] { listener_.wake(); }};
  std::string consumer_tag_;
  amqp::Properties parsed_;
  std::optional<Streamed> streamed_;
  bool no_ack_ = false;
  bool lacked_room_ = false;
  bool is_put_off_ = false;  ///< A publish has to be tried again on a later turn.
};

}  // namespace waybill::links
