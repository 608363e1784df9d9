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
class Consumer final : public Peer {
 public:
  /// Subscribes once a loop runs it.
  Consumer(const Options& options, const std::vector<Subscription>& subscriptions, Ledger& ledger);

  /// Acks the rest, and asks for a reply that follows every delivery already on its way.
  void finish();

  /// Whether the broker has answered all that the constructor and `finish` asked.
  [[nodiscard]] bool answered() const { return unanswered_ == 0; }

  void read() override;
  Wish write() override { return {.to_write = !connection().flush()}; }

 private:
  void on_method(std::string_view payload);
  void on_header(std::string_view payload);
  void on_body(std::string_view part, Time now);
  void acknowledge();

  const Options& options_;
  Ledger& ledger_;
  std::size_t unanswered_ = 0;

  std::uint64_t delivery_tag_ = 0;
  std::uint64_t last_whole_tag_ = 0;
  std::uint32_t unacked_ = 0;
  std::uint32_t copy_ = 0;
  std::uint64_t body_size_ = 0;
  std::uint64_t body_received_ = 0;
  Stamp stamp_;
};

}  // namespace waybill::bench
