#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "waybill/connection.h"
#include "waybill/consumer.h"
#include "waybill/publisher.h"

/// Both ends of the delivery check, which notices a message that was never handled and has it sent
/// again. `waybill checker` sits between them.
namespace waybill::checks {

inline constexpr const char* checks_queue = "waybill.checks";
inline constexpr const char* receipts_queue = "waybill.receipts";

inline constexpr const char* receipt_to_header = "x-receipt-to";
inline constexpr const char* check_every_header = "x-check-every";
inline constexpr const char* outcome_header = "x-outcome";
inline constexpr const char* attempt_header = "x-attempt";

/// One of the durable queues that the check uses, replicated if the broker is RabbitMQ.
[[nodiscard]] Queue lasting_queue(const Connection& connection, std::string name);

/// Builds the message with this id again; empty if there is none. It runs on a worker thread, may
/// block, and is tried again later if it throws.
using Lookup = std::function<std::optional<Message>(const std::string& message_id)>;

/// Sends messages with a check, and answers the checker's requests to send them again.
class Sender {
 public:
  /// Requests arrive in `resend_queue`, which every instance of one application should share.
  /// Blocks, and throws, as `Connection::declare` does.
  Sender(Connection& connection, std::string resend_queue, Lookup lookup,
         std::chrono::milliseconds check_every = std::chrono::minutes{1});

  /// Publishes the check and then, if that is confirmed, the message. Blocks, and returns the last
  /// outcome. Safe on any thread. Throws `std::invalid_argument` without a `message_id`, and for a
  /// recurring message.
  [[nodiscard]] Outcome send(Message message);

 private:
  Verdict resend(const Delivery& request);

  const std::string resend_queue_;
  const Lookup lookup_;
  const std::chrono::milliseconds check_every_;
  Publisher publisher_;
  Consumer requests_;
};

/// Wraps a handler so that a message which asks for a receipt gets one before it is acknowledged:
/// `done`, or `failed` once it is rejected or has no attempt left. A message may be sent again
/// although it was handled, so `handler` should be idempotent, such as one from `inbox::once`.
[[nodiscard]] Handler with_receipts(Connection& connection, Handler handler);

}  // namespace waybill::checks
