#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "broker/inspection/actions.h"
#include "broker/inspection/peek.h"
#include "server/engine.h"
#include "sim/sim_disk.h"
#include "sim/sim_store.h"
#include "sim/sim_transport.h"
#include "wire/amqp091/methods.h"
#include "wire/amqp091/properties.h"

namespace waybill::broker {

/// A whole broker on a simulated disk and clock, with one client that speaks to it in frames.
/// The client's channel 1 has confirms, and its channel 2 is transactional.
class SimBroker {
 public:
  static constexpr std::uint16_t kConfirmed = 1;
  static constexpr std::uint16_t kTransacted = 2;
  static constexpr WallTime kStartTime = time_of(1'700'000'000'000'000);

  /// What the broker has sent.
  struct Heard {
    std::vector<std::string> messages;  ///< See `describe_delivery`; or "returned BODY".
    std::vector<bool> confirms;         ///< Of this connection, in order: true for an ack.
    std::uint64_t commits = 0;
    std::uint64_t closes = 0;  ///< Of a channel or the connection, by close-ok.
  };

  explicit SimBroker(std::uint64_t seed = 1, const sim::SimDisk::Contents& files = {},
                     WallTime start_time = kStartTime, std::uint64_t slice_percent = 100);
  ~SimBroker();

  sim::SimDisk disk;
  WallTime now;
  Heard heard;

  /// Recovers and connects. The first turn is still to come.
  void start();
  void stop();
  void crash();

  /// Ends the connection without a word, and makes another.
  void reconnect();

  /// These take effect in the next turn.
  template <typename Method>
  void send(const Method& method, std::uint16_t channel = kConfirmed) {
    write_method(client_->to_broker, channel, method);
  }
  void publish(const amqp::BasicPublish& method, const amqp::Properties& properties,
               std::string_view body, std::uint16_t channel = kConfirmed);
  void put_policy(std::string_view queue, amqp::Table definition);

  /// One turn, and then some of the jobs.
  void turn();
  void run_until(const std::function<bool()>& done);

  /// Runs until the broker has dealt with all that was sent.
  void catch_up();

  /// Runs until, beyond that, all is safe and nothing is left to do at this time.
  void settle();

  /// Each message's body, and its attempts and due time, or why it is parked.
  [[nodiscard]] std::vector<std::string> peek(Holder& holder, State state);

  /// Consumes all that is ready, and returns what the client heard.
  [[nodiscard]] std::vector<std::string> drain(std::string_view queue);

  /// Settles before and after.
  void advance(Duration span);

  /// The same, where no time passes and only the wall clock is set.
  void step_clock(Duration span);

  /// Told where the log ends when a turn has made its changes.
  std::function<void(store::Offset)> on_turn;

  [[nodiscard]] WallTime next_turn() const { return next_turn_; }
  [[nodiscard]] store::Offset recovered_end() const;
  [[nodiscard]] Broker& broker() const;
  [[nodiscard]] Holder& holder(std::string_view name) const;

 private:
  struct Process;

  void read_output();
  void on_method(const amqp::Frame& frame);
  void on_confirm(std::uint64_t tag, bool ack);
  void on_content(const amqp::Frame& frame);
  [[nodiscard]] bool is_behind() const;
  void connect();
  void set_time();
  void take_turn();

  sim::Random random_;
  std::uint64_t slice_percent_;
  std::unique_ptr<Process> process_;
  sim::SimTransport* client_ = nullptr;
  WallTime next_turn_;
  Duration stepped_{};
  std::uint64_t questions_ = 0;      ///< Those that `catch_up` has asked and that are unanswered.
  std::optional<bool> redelivered_;  ///< Of the message that is arriving; empty for a return.
  std::string properties_;
};

/// "BODY", then " again" if it is redelivered, " #N" for its delivery count, and " QUEUE/REASON"
/// for each death, the last one first. Dots that pad the body are left out.
[[nodiscard]] std::string describe_delivery(std::string_view body, bool redelivered,
                                            const amqp::Properties& properties);

}  // namespace waybill::broker
