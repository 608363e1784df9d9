#pragma once

#include <deque>
#include <map>

#include "broker/broker.h"
#include "cluster/books.h"
#include "cluster/flow_checks.h"
#include "cluster/sim_client.h"
#include "sim/random.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::cluster {

/// Declares the queues and exchanges that the applications use. Between them they have every
/// feature.
void declare_topology(broker::Vhost& vhost);

/// Changes a policy, replays what is parked, or purges or deletes the queue of transient messages.
void operate(broker::Vhost& vhost, sim::Random& random);
void replay_parked(broker::Vhost& vhost);

/// What all applications share.
struct World {
  Books& books;
  sim::Random& random;
  const WallTime& now;
  KeyOrder& key_order;
};

class Publisher final : public SimClient {
 public:
  Publisher(std::shared_ptr<sim::SimTransport> transport, World world);

  /// One message or transaction, of a random kind and size.
  void publish_any();
  /// Small messages to the fanout, all due at one time or all at once.
  void publish_burst(std::uint64_t count, bool delayed);
  /// The largest messages, whose frames alternate on that many channels.
  void publish_interleaved(std::uint16_t channels);

 private:
  /// A publish that awaits its confirm.
  struct Pending {
    Books::Number number = 0;
    bool cancels = false;
  };
  struct Channel {
    std::deque<Pending> pending;
    std::uint64_t confirmed = 0;
  };

  Books::Number publish(const amqp::BasicPublish& to, Books::Message message,
                        const amqp::TableBuilder& headers = {}, amqp::Properties properties = {},
                        std::uint16_t channel = 1);
  void publish_to_fanout(Books::Message message, std::optional<WallTime> due);
  void publish_and_cancel(Books::Message message);
  void publish_keyed(Books::Message message);
  void transact();

  void on_confirm(std::uint16_t channel, std::uint64_t through, bool ack) override;
  void on_commit() override;
  void on_channel_error(std::uint16_t channel, std::string_view text) override;

  World world_;
  std::optional<Books::Number> first_number_;
  std::map<std::uint16_t, Channel> channels_;
  std::uint16_t next_channel_ = 3;
  std::deque<std::vector<Books::Number>> transactions_;
};

class Worker final : public SimClient {
 public:
  /// It consumes from every queue that has consumers, on the leader of `epoch`.
  Worker(std::shared_ptr<sim::SimTransport> transport, World world, std::uint64_t epoch,
         std::uint16_t prefetch);
  ~Worker() override { let_go(); }

  /// Answers some of what it holds. It gives that share of them back, and acks the rest.
  void answer(std::uint64_t failure_percent, std::size_t count);
  /// Also from the queue whose length limit is otherwise left to work.
  void consume_everything();
  void close();

 private:
  struct Held {
    std::uint64_t tag = 0;
    Books::Number number = 0;
    std::string queue;
  };

  void on_delivery(const Delivery& delivery) override;
  void on_close_ok() override;
  void send_note(std::uint64_t tag);
  /// The broker may give what it holds to others from now on.
  void let_go();

  World world_;
  std::uint64_t epoch_;
  std::deque<Held> held_;
  std::vector<Held> acked_;
  std::map<Books::Number, Books::Number> last_by_publisher_;
  bool consumes_everything_ = false;
  bool closing_ = false;
};

}  // namespace waybill::cluster
