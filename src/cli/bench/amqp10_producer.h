#pragma once

#include "cli/bench/amqp10_connection.h"
#include "cli/bench/producer.h"

namespace waybill::bench {

/// Sends on one link, whose target is anonymous if the destinations differ.
class Amqp10Producer final : public Publisher {
 public:
  Amqp10Producer(const Options& options, const Shape& shape,
                 const std::vector<Destination>& destinations, Ledger& ledger, std::uint32_t index);

  [[nodiscard]] Socket& socket() override { return connection_.socket(); }
  void close() override { connection_.close(); }

 private:
  void receive() override;
  [[nodiscard]] std::uint64_t allowance() const override;

  /// `to` is empty unless the target is anonymous.
  [[nodiscard]] Ring::Places write_transfers(Buffer& frames, const Shape& shape,
                                             const Destination& destination, std::string_view to,
                                             std::string_view body);
  void on_flow(amqp10::Items fields);
  void on_disposition(amqp10::Items fields);

  Amqp10Connection connection_;
  std::uint32_t frames_per_message_ = 1;
  std::uint32_t window_end_ = connection_.first_window();  ///< The first transfer id past it.
  std::uint32_t credit_end_ = 0;                           ///< The same in deliveries.
};

}  // namespace waybill::bench
