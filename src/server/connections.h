#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "access/password.h"
#include "broker/broker.h"
#include "server/connection.h"
#include "server/limits.h"
#include "server/transaction_memory.h"
#include "store/workers.h"

namespace waybill::server {

/// The AMQP connections of one broker. It has no sockets and reads no clock: its owner feeds each
/// connection's input, and sends the output of those that have `changed`.
class Connections {
 public:
  using All = std::map<std::uint64_t, std::unique_ptr<Connection>>;

  /// Counts since the start.
  struct Churn {
    std::uint64_t connections_opened = 0;
    std::uint64_t channels_opened = 0;
    std::uint64_t channels_closed = 0;
  };

  Connections(broker::Broker& broker, store::Workers& workers, access::PasswordChecker& passwords,
              Limits limits, SteadyTime now);
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections();

  [[nodiscard]] broker::Broker& broker() const { return broker_; }
  [[nodiscard]] store::Workers& workers() const { return workers_; }
  [[nodiscard]] access::PasswordChecker& passwords() const { return passwords_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  [[nodiscard]] SteadyTime now() const { return now_; }
  [[nodiscard]] const All& all() const { return all_; }
  [[nodiscard]] Connection* find(std::uint64_t id) const;

  Connection& open(Transport& transport, net::Peer peer);

  /// Destroys a connection. What it still had goes back as from a lost one.
  void remove(Connection& connection);

  void set_time(SteadyTime now) { now_ = now; }

  /// Sends the confirms that are due, goes on with what was paused, and keeps time-outs.
  void resume();

  /// When `resume` is next needed, if nothing else happens.
  [[nodiscard]] SteadyTime next_deadline() const;

  /// Whether something that is paused could go on now.
  [[nodiscard]] bool wants_turn() const { return wants_turn_ || !changed_.empty(); }

  /// The connections that have output, or that want something else of their socket.
  [[nodiscard]] const std::vector<Connection*>& changed() const { return changed_; }
  void take_changed(std::vector<Connection*>& into);

  /// Why publishers are blocked; empty if they are not.
  [[nodiscard]] const std::string& alarm() const { return alarm_; }
  [[nodiscard]] bool is_low_on_memory() const;
  void set_alarm(std::string_view reason);

  /// Closes every connection. That spends no attempt, and deletes no queue.
  void shut_down(std::string_view reason);

  Churn churn;

  // What follows is for connections.

  /// Each publish is parsed into this one, which is cheaper than making a new one.
  amqp::Properties parsed_properties;

  void ask_for_turn() { wants_turn_ = true; }
  void note_changed(Connection& connection) { changed_.push_back(&connection); }
  void note_waiting(Connection& connection) { waiting_.push_back(&connection); }
  void move_deadline(Connection& connection, SteadyTime from, SteadyTime to);

  /// Large messages take turns to arrive, so that together they fit in memory.
  [[nodiscard]] bool admits_large(std::uint64_t bytes);
  void add_arriving(std::uint64_t bytes) { arriving_bytes_ += arriving_charge(bytes); }
  void drop_arriving(std::uint64_t bytes) {
    arriving_bytes_ -= arriving_charge(bytes);
    wants_turn_ = true;
  }

  [[nodiscard]] TransactionMemory& transaction_memory() { return transaction_memory_; }

  /// How much output may wait for each connection before its deliveries do.
  [[nodiscard]] std::size_t output_share() const;

  /// Whether a body may be copied whole into a connection's output.
  [[nodiscard]] bool affords_output(std::uint64_t body_bytes) const {
    return body_bytes <= output_share() ||
           (body_bytes <= kWholeBodyBytesMax && output_bytes + body_bytes <= budget_bytes());
  }

  [[nodiscard]] bool has_too_many_unacked() const { return unacked >= unacked_max_; }

  std::uint64_t output_bytes = 0;  ///< Of the buffers that hold more than could be sent at once.
  std::uint64_t unacked = 0;       ///< On all channels.

  /// Output buffers pass from one connection to the next, so an idle one holds none.
  [[nodiscard]] Buffer take_buffer();
  void return_buffer(Buffer buffer);

 private:
  /// A larger body would hold up the turn in which it is copied.
  static constexpr std::uint64_t kWholeBodyBytesMax = 16U << 20U;

  /// What each of arriving messages, waiting output and unacked deliveries may take.
  [[nodiscard]] std::uint64_t budget_bytes() const { return limits_.memory_bytes_max / 8; }

  /// One that is larger than the budget arrives alone of its kind, but leaves room for smaller
  /// ones.
  [[nodiscard]] std::uint64_t arriving_charge(std::uint64_t bytes) const {
    return std::min(bytes, (budget_bytes() / 2) + 1);
  }
  void close_stalled_publishers();

  broker::Broker& broker_;
  store::Workers& workers_;
  access::PasswordChecker& passwords_;
  Limits limits_;
  SteadyTime now_;
  All all_;
  std::vector<Connection*> changed_;
  std::vector<Connection*> waiting_;
  std::vector<Connection*> resuming_;
  std::set<std::pair<SteadyTime, Connection*>> deadlines_;
  std::vector<Buffer> buffers_;
  std::string alarm_;
  std::uint64_t arriving_bytes_ = 0;
  std::uint64_t unacked_max_;
  TransactionMemory transaction_memory_;
  bool admission_refused_ = false;  ///< In this turn.
  SteadyTime next_stall_check_;
  std::uint64_t users_version_ = 0;
  std::uint64_t policy_version_ = 0;
  bool wants_turn_ = false;
};

}  // namespace waybill::server
