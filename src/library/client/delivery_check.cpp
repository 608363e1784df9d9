#include "waybill/delivery_check.h"

#include <stdexcept>

#include "wire/amqp091/names.h"

namespace waybill::checks {
namespace {

/// Declares the checker's queues too, so that nothing is lost before it first runs.
const std::string& declare_sender_queues(Connection& connection, const std::string& resend_queue) {
  for (const char* name : {checks_queue, receipts_queue, resend_queue.c_str()}) {
    connection.declare(lasting_queue(connection, name));
  }
  return resend_queue;
}

void send_receipt(Publisher& publisher, const Delivery& delivery, Verdict verdict) {
  const auto* queue = delivery.headers.get<std::string>(receipt_to_header);
  const bool final = verdict == Verdict::done || verdict == Verdict::reject ||
                     (verdict == Verdict::retry && delivery.last_attempt);
  if (queue != nullptr && final && !delivery.message_id.empty()) {
    // A receipt that does not arrive leads to a resend, and that to another receipt.
    std::ignore = publisher.publish(
        {.routing_key = *queue,
         .message_id = delivery.message_id,
         .headers = {{outcome_header, verdict == Verdict::done ? "done" : "failed"}}});
  }
}

}  // namespace

Queue lasting_queue(const Connection& connection, std::string name) {
  return {.name = std::move(name), .quorum = !connection.has_extensions(), .keep_existing = true};
}

Sender::Sender(Connection& connection, std::string resend_queue, Lookup lookup,
               std::chrono::milliseconds check_every)
    : resend_queue_(std::move(resend_queue)),
      lookup_(std::move(lookup)),
      check_every_(check_every),
      publisher_(connection),
      requests_(connection, declare_sender_queues(connection, resend_queue_),
                [this](const Delivery& request) { return resend(request); }) {}

Outcome Sender::send(Message message) {
  if (message.message_id.empty()) {
    throw std::invalid_argument("a checked message needs a message_id");
  }
  if (message.headers.find(amqp::header::kScheduleCron) != nullptr) {
    throw std::invalid_argument("a recurring message cannot be checked: each run has its own id");
  }
  Outcome check = publisher_.publish_after(
      check_every_, {.routing_key = checks_queue,
                     .message_id = message.message_id,
                     .headers = {{check_every_header, std::int64_t{check_every_.count()}}},
                     .reply_to = resend_queue_});
  if (!check.confirmed()) {
    return check;
  }
  message.headers.set(receipt_to_header, receipts_queue);
  return publisher_.publish(message);
}

Verdict Sender::resend(const Delivery& request) {
  std::optional<Message> message = lookup_(request.message_id);
  if (!message) {
    return Verdict::done;
  }
  message->message_id = request.message_id;
  message->headers.set(receipt_to_header, receipts_queue);
  message->headers.set(std::string(amqp::header::kDedupeKey), unique_id());
  message->headers.erase(amqp::header::kPublishId);
  // After a refusal the next check asks again.
  const bool outage = publisher_.publish(*message).status == Outcome::Status::unknown;
  return outage ? Verdict::postpone : Verdict::done;
}

Handler with_receipts(Connection& connection, Handler handler) {
  return [publisher = std::make_shared<Publisher>(connection),
          handler = std::move(handler)](const Delivery& delivery) {
    Verdict verdict{};
    try {
      verdict = handler(delivery);
    } catch (const ParkNow&) {
      send_receipt(*publisher, delivery, Verdict::reject);
      throw;
    } catch (...) {
      send_receipt(*publisher, delivery, Verdict::retry);
      throw;
    }
    send_receipt(*publisher, delivery, verdict);
    return verdict;
  };
}

}  // namespace waybill::checks
