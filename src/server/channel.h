#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/broker.h"
#include "broker/routing/publish.h"
#include "server/confirms.h"
#include "server/connection.h"
#include "server/unacked.h"
#include "wire/amqp091/methods.h"
#include "wire/amqp091/properties.h"

namespace waybill::server {

/// A consumer on a channel, or for a moment a basic.get.
class Subscription final : public broker::Consumer {
 public:
  enum class Kind : std::uint8_t { consume, get, reply };

  Subscription(Channel& channel, Kind kind, broker::Queue* queue)
      : channel(channel), kind(kind), queue(queue) {}

  [[nodiscard]] bool has_room() override;
  void deliver(const broker::Delivery& delivery, const broker::Message& message,
               bool redelivered) override;
  [[nodiscard]] bool takes_whole(std::size_t body_bytes) override;
  void on_queue_deleted() override;

  Channel& channel;
  Kind kind;
  broker::Queue* queue;   ///< Null for direct reply-to.
  std::string arguments;  ///< A field table.
  std::uint32_t prefetch = 0;
  std::uint64_t last_delivery_tag = 0;  ///< The one that has waited longest is served first.
  bool starved = false;                 ///< It is among those that wait for room on the channel.
};

/// One channel of a connection. Its frames are carried out strictly in order. When one has to wait,
/// for the disk or for room, the channel pauses and keeps those after it, while others go on.
class Channel {
 public:
  using Subscriptions = broker::StringMap<std::unique_ptr<Subscription>>;

  Channel(Connection& connection, std::uint16_t number);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  [[nodiscard]] std::uint16_t number() const { return number_; }
  [[nodiscard]] Connection& connection() const { return connection_; }
  [[nodiscard]] bool is_open() const { return state_ == State::open; }
  [[nodiscard]] bool confirming() const { return confirms_.has_value(); }
  [[nodiscard]] bool transactional() const { return transaction_ != nullptr; }
  [[nodiscard]] const Subscriptions& subscriptions() const { return subscriptions_; }
  [[nodiscard]] std::uint32_t prefetch() const { return prefetch_; }
  [[nodiscard]] std::uint32_t global_prefetch() const { return global_prefetch_; }
  [[nodiscard]] std::size_t unacked() const { return unacked_.size(); }
  [[nodiscard]] std::uint64_t unconfirmed() const {
    return confirms_ ? confirms_->outstanding() : 0;
  }
  [[nodiscard]] std::size_t uncommitted_messages() const {
    return transaction_ ? transaction_->publishes.size() : 0;
  }
  [[nodiscard]] std::size_t uncommitted_acks() const {
    return transaction_ ? transaction_->answers.size() : 0;
  }

  // For its connection.

  /// Takes a frame. A publish may also take frames from `following`; returns how many bytes.
  std::size_t receive(const amqp::Frame& frame, std::string_view following);
  void end_of_input();
  void resume();
  void send_confirms();
  void on_room();
  [[nodiscard]] bool paused() const { return pause_ != Pause::none; }
  [[nodiscard]] bool ended() const { return state_ == State::ended; }

  /// Closes the channel if a delivery is overdue. Returns when to call again.
  [[nodiscard]] SteadyTime keep_timeouts();
  void check_timeouts_again();

  /// Whether the message that it is sending has hardly grown since the last call. Small ones count
  /// only if `any_size`.
  [[nodiscard]] bool is_stalling(bool any_size);

  /// For when memory is short: closes it if its transaction is large and has stopped growing.
  void end_idle_transaction();

  void cancel_consumers(broker::Return how);

  /// Cancels those whose queue the user may no longer read.
  void cancel_forbidden_consumers();
  void release(broker::Return how);

  bool lacks_room = false;

 private:
  friend class Subscription;

  enum class State : std::uint8_t { open, closing, ended };
  enum class Pause : std::uint8_t {
    none,
    retry,  ///< The first frame of the backlog has to be tried again.
    reply,  ///< `reply_` goes out when the store is safe up to `reply_at_`.
  };

  /// A message whose frames came apart, or that waits in a transaction.
  struct Content {
    std::string exchange;
    std::string routing_key;
    bool mandatory = false;
    std::string properties;
    Buffer body;
  };

  struct Arriving {
    Content content;
    std::optional<std::uint64_t> body_bytes;  ///< Known from its header frame on.
    bool admitted = false;
    std::optional<std::uint64_t> bytes_seen;  ///< By `is_stalling`.
  };

  struct Transaction {
    struct Answer {
      std::uint64_t tag = 0;
      std::optional<broker::Return> how;  ///< Empty for an ack.
    };
    std::vector<Content> publishes;
    std::vector<Answer> answers;
    std::uint64_t bytes = 0;                  ///< Of all that its commit may write.
    std::uint64_t largest_bytes = 0;          ///< Of one publish or answer.
    std::uint64_t held_bytes = 0;             ///< Charged to the `TransactionMemory`.
    std::optional<SteadyTime> waiting_since;  ///< For that memory.
    SteadyTime grown_at;

    void add(std::uint64_t more_bytes) {
      bytes += more_bytes;
      largest_bytes = std::max(largest_bytes, more_bytes);
    }
  };

  /// The exchange of the last publish, while the topology and the permissions stay the same.
  struct Route {
    broker::Exchange* exchange = nullptr;
    std::uint64_t topology_version = 0;
    std::uint64_t users_version = 0;
  };

  [[nodiscard]] broker::Vhost& vhost() const { return *connection_.vhost(); }

  template <typename Method>
  void send(const Method& method) {
    write_method(connection_.out(), number_, method);
  }

  void send_content(std::string_view properties, std::string_view body) {
    Buffer& out = connection_.out();
    const std::size_t frame_max = connection_.info().frame_max;
    if (body.size() > frame_max) out.reserve(body.size() + (body.size() / 256) + (2 * frame_max));
    amqp::write_content(out, number_, properties, body, frame_max);
  }

  /// Sends `method` once the store is safe up to `offset`. Until then the channel is paused.
  template <typename Method>
  void send_when_committed(store::Offset offset, const Method& method) {
    write_method(reply_, number_, method);
    await_reply(offset);
  }

  // Frames and pauses.
  [[nodiscard]] bool starts_publish(const amqp::Frame& frame) const {
    return frame.type == amqp::FrameType::method && state_ == State::open && !arriving_ &&
           amqp::peek_method_id(frame.payload) == amqp::BasicPublish::id;
  }
  void handle(const amqp::Frame& frame);
  void work_off_backlog();
  [[nodiscard]] Result<> on_method(amqp::MethodId id, std::string_view payload);
  template <typename... Methods>
  [[nodiscard]] Result<> dispatch(amqp::MethodId id, std::string_view payload);
  void on_frame_while_closing(const amqp::Frame& frame);
  void close_with(const amqp::Error& error, amqp::MethodId method);
  void keep(const amqp::Frame& frame);
  void retry_later();
  void await_reply(store::Offset offset);
  void send_reply();
  void enlist();
  void end();
  Result<> on(const amqp::ChannelOpen& method);
  Result<> on(const amqp::ChannelClose& method);
  Result<> on(const amqp::ChannelFlow& method);
  Result<> on(const amqp::AccessRequest& method);

  // Exchanges, queues and bindings.
  Result<> on(const amqp::ExchangeDeclare& method);
  Result<> on(const amqp::ExchangeDelete& method);
  Result<> on(const amqp::ExchangeBind& method);
  Result<> on(const amqp::ExchangeUnbind& method);
  Result<> on(const amqp::QueueDeclare& method);
  Result<> on(const amqp::QueueBind& method);
  Result<> on(const amqp::QueueUnbind& method);
  Result<> on(const amqp::QueuePurge& method);
  Result<> on(const amqp::QueueDelete& method);
  struct BindRequest;
  [[nodiscard]] Result<> change_binding(BindRequest request);
  [[nodiscard]] Result<broker::Queue*> make_queue(const amqp::QueueDeclare& method,
                                                  std::string name);
  [[nodiscard]] Result<std::string> queue_name(std::string_view given) const;
  [[nodiscard]] Result<broker::Queue*> usable_queue(std::string_view name) const;
  [[nodiscard]] Result<broker::Queue*> readable_queue(std::string_view given);
  [[nodiscard]] Result<> authorize_topic(access::Access access, const broker::Exchange& exchange,
                                         std::string_view routing_key);
  template <typename Method>
  Result<> reply_once_defined(bool no_wait, const Method& method) {
    no_wait ? connection_.changes().note() : send_when_committed(store_.catalog_end(), method);
    return {};
  }

  // Publishing.
  Result<> on(const amqp::BasicPublish& method);
  Result<> on(const amqp::ConfirmSelect& method);
  [[nodiscard]] std::size_t publish_whole(std::string_view payload, std::string_view following);
  [[nodiscard]] Result<> on_content(const amqp::Frame& frame);
  [[nodiscard]] Result<> on_content_header(std::string_view payload);
  [[nodiscard]] Result<> complete_arriving(std::string_view body);
  void drop_arriving();
  [[nodiscard]] bool may_publish();
  [[nodiscard]] Result<broker::Exchange*> exchange_for(const amqp::BasicPublish& method);
  [[nodiscard]] Result<> check_sender(amqp::Properties& properties, std::string& edited);

  /// False if it has to be tried again.
  [[nodiscard]] Result<bool> publish(const amqp::BasicPublish& method,
                                     std::string_view raw_properties, std::string_view body);
  void send_return(const amqp::BasicPublish& method, std::string_view raw_properties,
                   std::string_view body);

  // Consuming.
  Result<> on(const amqp::BasicQos& method);
  Result<> on(const amqp::BasicConsume& method);
  Result<> on(const amqp::BasicCancel& method);
  Result<> on(const amqp::BasicCancelOk& method);
  Result<> on(const amqp::BasicGet& method);
  Result<> on(const amqp::BasicAck& method);
  Result<> on(const amqp::BasicNack& method);
  Result<> on(const amqp::BasicReject& method);
  Result<> on(const amqp::BasicRecover& method);
  Result<> on(const amqp::BasicRecoverAsync& method);
  [[nodiscard]] Result<> subscribe_to_replies(Subscription& subscription);
  void unsubscribe(Subscription& subscription, bool may_delete_queue);
  void tell_cancelled(const Subscription& subscription);
  void forget(Subscription& subscription);
  void await_answer(Subscription& subscription, const broker::Delivery& delivery);
  [[nodiscard]] Result<> answer(std::uint64_t tag, bool multiple,
                                std::optional<broker::Return> how);
  [[nodiscard]] broker::Delivery settle(Unacked::Entry& entry);
  void give_back_all(broker::Return how);
  void resume_starved();
  [[nodiscard]] bool may_deliver(bool no_ack);
  [[nodiscard]] std::chrono::milliseconds timeout_of(const broker::Queue& queue) const;

  // Transactions.
  Result<> on(const amqp::TxSelect& method);
  Result<> on(const amqp::TxCommit& method);
  Result<> on(const amqp::TxRollback& method);

  /// For a message that is about to arrive. False if it has to be tried again.
  [[nodiscard]] Result<bool> make_room_in_transaction(std::uint64_t message_bytes);
  void hold_until_commit(const amqp::BasicPublish& method, std::string_view raw_properties,
                         std::string_view body);
  [[nodiscard]] Result<> check_transaction_size(std::uint64_t more_bytes) const;

  /// Starts the next, and gives the memory of this one back.
  Transaction end_transaction();
  [[nodiscard]] Result<broker::Published> publish(const Content& content, broker::Commit commit);

  Connection& connection_;
  broker::Broker& broker_;
  store::Store& store_;
  const Limits& limits_;
  std::uint16_t number_;
  State state_ = State::open;
  Pause pause_ = Pause::none;
  bool waiting_ = false;
  bool released_ = false;
  bool short_of_memory_ = false;  ///< Its consumers wait until the broker has fewer unacked.
  Buffer backlog_;
  Buffer reply_;
  store::Offset reply_at_{};
  bool ends_with_reply_ = false;

  Route route_;
  store::Throttle throttle_{store_.congestion()};
  std::unique_ptr<Arriving> arriving_;
  std::optional<Confirms> confirms_;
  std::unique_ptr<Transaction> transaction_;
  std::string last_queue_;

  Subscriptions subscriptions_;
  std::vector<Subscription*> starved_;
  std::string reply_address_;
  Unacked unacked_;
  std::uint64_t last_tag_ = 0;
  std::uint32_t prefetch_ = 0;
  std::uint32_t global_prefetch_ = 0;
  std::uint32_t prefetched_ = 0;
  bool prefetch_stops_no_ack_ = false;
  SteadyTime timeouts_at_ = SteadyTime::max();
  bool has_published_ = false;
  bool moves_messages_ = false;  ///< See `amqp::kMovingName`.
};

/// A name that no client can guess, such as "amq.gen-Jzt7…".
[[nodiscard]] std::string random_name(std::string_view prefix);

}  // namespace waybill::server
