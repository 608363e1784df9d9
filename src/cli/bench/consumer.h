#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/bench/ledger.h"
#include "cli/bench/loop.h"

namespace waybill::bench {

struct Subscription {
  std::string queue;
  std::uint32_t copy = 0;  ///< Which of the ledger's copies of a message this queue holds.
};

/// Consumes on one connection, and enters each delivery in the ledger.
class Subscriber : public Peer {
 public:
  /// Acks the rest, and asks for a reply that follows every delivery already on its way.
  virtual void finish() = 0;

  /// Whether the broker has answered all that the constructor and `finish` asked.
  [[nodiscard]] bool answered() const { return unanswered_ == 0; }

 protected:
  std::size_t unanswered_ = 0;
};

/// Over AMQP 0-9-1.
class Consumer : public Subscriber {
 public:
  /// Subscribes once a loop runs it.
  Consumer(const Options& options, const std::vector<Subscription>& subscriptions, Ledger& ledger);

  void finish() override;
  void read() override;
  Wish write() override { return {.to_write = !connection_.flush()}; }
  [[nodiscard]] Socket& socket() override { return connection_.socket(); }
  void close() override { connection_.close(); }

 protected:
  [[nodiscard]] Connection& connection() { return connection_; }

 private:
  /// For a consumer that also publishes. The second follows only if the body has the right size.
  virtual void on_properties(std::string_view /*encoded*/) {}
  virtual void on_message(const Stamp& /*stamp*/) {}

  void on_method(std::string_view payload);
  void on_header(std::string_view payload);
  void on_body(std::string_view part, Time now);
  void acknowledge();

  const Options& options_;
  Ledger& ledger_;
  Connection connection_;

  std::uint64_t delivery_tag_ = 0;
  std::uint64_t last_whole_tag_ = 0;
  std::uint32_t unacked_ = 0;
  std::uint32_t copy_ = 0;
  std::uint64_t body_size_ = 0;
  std::uint64_t body_received_ = 0;
  Stamp stamp_;
};

}  // namespace waybill::bench
