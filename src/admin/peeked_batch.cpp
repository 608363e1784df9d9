#include "admin/peeked_batch.h"

#include <algorithm>

#include "admin/encoding.h"
#include "broker/inspection/summary.h"
#include "broker/queues/death.h"

namespace waybill::admin {
namespace {

constexpr std::size_t kPeekBatchMessages = 100;
constexpr std::size_t kPeekBatchBytes = 64U << 10U;

/// The death that a replay of dead letters would undo. Null if there is none.
json::value describe_death(const amqp::Properties& properties, std::string_view now_in) {
  json::object object{{"failed", broker::has_failed_elsewhere(properties, now_in)}};
  if (const auto death = broker::death_to_undo(properties, now_in)) {
    if (death->queue == now_in) return nullptr;
    object["queue"] = as_text(death->queue);
    object["reason"] = as_text(death->reason);
    if (death->epoch_seconds) object["at"] = *death->epoch_seconds * 1000;
  } else if (const auto address = broker::original_address(properties)) {
    object["exchange"] = as_text(address->exchange);
  } else {
    return nullptr;
  }
  return object;
}

json::object describe_peeked(const broker::Peeked& message, std::string_view holder,
                             json::object item) {
  item["id"] = raw(message.id);
  item["first_id"] = raw(message.first_id);
  const amqp::Properties properties = amqp::view_properties(message.properties);
  item["message_id"] =
      properties.message_id ? json::string(as_text(*properties.message_id)) : json::value();
  if (const auto& schedule = message.schedule) {
    item["due_at"] = due_ms(schedule->due_at);
    if (schedule->key) item["schedule_key"] = as_text(*schedule->key);
    if (!schedule->cron.empty()) {
      item["cron"] = as_text(schedule->cron);
      item["zone"] = as_text(schedule->zone);
    }
  }
  if (const auto error = broker::last_error_in(properties)) {
    item["last_error"] = as_text(*error);
  }
  if (json::value death = describe_death(properties, holder); !death.is_null()) {
    item["death"] = std::move(death);
  }
  if (message.offset) item["offset"] = *message.offset;
  if (message.parked_at) {
    item["parked_at"] = epoch_ms(*message.parked_at);
  }
  if (message.delivery_count) {
    item["delivery_count"] = *message.delivery_count;
  }
  if (message.reason != broker::Reason::none) {
    item["reason"] = name_of(message.reason);
  }
  return item;
}

}  // namespace

PeekedBatch::End PeekedBatch::fetch(const std::function<broker::Holder*()>& find_holder,
                                    const Request& request) {
  messages_.clear();
  at_ = 0;
  call_.memory.shrink(call_.memory.bytes() - held_before_);
  broker::PeekPage page;
  // Each batch of parcels waits for a commit.
  const std::size_t scale = as_parcels_ ? 8 : 1;
  const broker::PeekLimits limits{
      .messages = std::min(scale * kPeekBatchMessages, request.messages_max),
      .body_bytes = truncate_,
      .page_bytes = scale * kPeekBatchBytes,
      .whole_body_bytes = kWholeBodyBytesMax,
      .work = request.work_max,
      .as_parcels = as_parcels_};
  call_.core.await([&](const Core::Done& done) {
    broker::Holder* holder = find_holder();
    if (holder == nullptr) return done();
    holder_name_ = holder->name();
    const auto keep = [&page, done](broker::PeekPage found) {
      page = std::move(found);
      done();
    };
    broker::peek(*holder, request.state, request.after, limits, keep, request.choice);
  });
  for (broker::Peeked& message : page.items) {
    const std::size_t bytes = memory_of(message, truncate_);
    if (message.body_stream && !call_.memory.could_grow(bytes)) continue;
    call_.memory.grow(bytes);
    if (!message.body_stream) continue;
    call_.core.look_in_slices(
        [&] { return read_body(message, truncate_, call_.broker().meter()); });
  }
  messages_ = std::move(page.items);
  return {page.next, page.work};
}

broker::Peeked PeekedBatch::take_peeked() {
  bytes_taken_ += memory_of(messages_[at_], truncate_);
  return std::move(messages_[at_++]);
}

Writer PeekedBatch::take(json::object item) {
  broker::Peeked message = take_peeked();
  json::object members = describe_peeked(message, holder_name_, std::move(item));
  return message_writer(call_.core, std::move(message), truncate_, std::move(members), false);
}

}  // namespace waybill::admin
