#pragma once

#include "cli/bench/amqp10_connection.h"
#include "cli/bench/consumer.h"

namespace waybill::bench {

/// Has a link for each subscription. Its credit is the prefetch, renewed with each ack.
class Amqp10Consumer final : public Subscriber {
 public:
  Amqp10Consumer(const Options& options, const std::vector<Subscription>& subscriptions,
                 Ledger& ledger);

  void finish() override;
  void read() override;
  Wish write() override { return {.to_write = !connection_.flush()}; }
  [[nodiscard]] Socket& socket() override { return connection_.socket(); }
  void close() override { connection_.close(); }

 private:
  struct Link {
    std::uint32_t copy = 0;
    std::uint32_t delivery_count = 0;
    std::uint32_t credit_used = 0;
  };

  void on_attach(amqp10::Items fields);
  void on_transfer(const Amqp10Connection::Frame& frame, Time now);
  void renew_credit(std::uint32_t handle);
  void acknowledge();

  const Options& options_;
  Ledger& ledger_;
  Amqp10Connection connection_;
  std::uint32_t credit_;
  std::vector<Link> links_;              ///< By our handles.
  std::vector<std::uint32_t> handles_;   ///< Ours, by the broker's.
  std::vector<std::uint32_t> to_renew_;  ///< Those of the links that have used some credit.
  std::uint32_t next_transfer_id_ = connection_.first_transfer_id();

  std::uint32_t delivery_id_ = 0;
  std::uint32_t first_unacked_id_ = 0;
  std::uint32_t last_whole_id_ = 0;
  std::uint32_t unacked_ = 0;
  bool is_within_message_ = false;
  std::uint64_t body_received_ = 0;
  Stamp stamp_;
};

}  // namespace waybill::bench
