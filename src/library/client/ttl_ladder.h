#pragma once

#include <chrono>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "library/client/topology.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::client {

/// Copies `headers` without what a passage through the queues below left on them.
void add_without_delay_traces(amqp::TableBuilder& builder, amqp::Table headers);

/// Delays for a broker that has none, made of queues that each have one fixed TTL.
///
/// A message waits once for each decimal digit of its delay that is not zero: 1,800,000 ms is a
/// stay in the queue for 1,000,000 and then in that for 800,000. So no message is ever behind one
/// that is due later, and about a hundred queues serve every delay. Each decimal place has a
/// headers exchange, which sends a message to its digit's queue, or for a zero to the next place.
/// The routing key is never touched. All are quorum queues that dead-letter at least once.
class TtlLadder {
 public:
  struct Trip {
    std::string_view exchange;
    std::string_view routing_key;
    std::chrono::milliseconds delay{};
  };

  /// What must be declared before the trip; empty if nothing. If the first step fails with 404,
  /// the target does not exist.
  [[nodiscard]] std::vector<Declaration> missing_for(const Trip& trip) const;
  void note_declared(const Trip& trip);

  /// The last leg alone: `kDueExchange` leads to a queue that dead-letters to the target at once.
  /// Each exchange has such a queue, and so has each queue behind the default exchange, so that a
  /// target that is gone holds up only its own messages.
  static constexpr const char* kDueExchange = "waybill.due";
  static void add_last_leg_steps(std::vector<Declaration>& steps, const Trip& trip);
  static void add_last_leg_header(amqp::TableBuilder& builder, const Trip& trip);

  /// The exchange to publish to.
  [[nodiscard]] static std::string entrance(std::chrono::milliseconds delay);
  static void add_step_headers(amqp::TableBuilder& builder, const Trip& trip);

 private:
  std::set<std::string> due_queues_;
  std::set<std::int64_t> stays_;
  std::size_t places_ = 0;
};

}  // namespace waybill::client
