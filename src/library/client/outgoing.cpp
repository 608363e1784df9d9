#include "library/client/outgoing.h"

#include <fmt/core.h>

#include "wire/amqp091/names.h"

namespace waybill::client {
namespace {

Outcome needs_waybill(std::string_view what) {
  return refusal(amqp::ReplyCode::not_implemented,
                 fmt::format("{} needs an extension of Waybill that this broker lacks", what));
}

bool is_past(const amqp::Value& time) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const auto epoch_ms = time.as_integer();
  return epoch_ms && *epoch_ms <= now / std::chrono::milliseconds{1};
}

/// The first header that a broker without extensions would ignore, to the sender's harm.
std::optional<std::string_view> extension_in(amqp::Table headers) {
  for (const amqp::Field field : headers) {
    if (field.name == amqp::header::kScheduleKey || field.name == amqp::header::kScheduleCancel ||
        field.name == amqp::header::kScheduleCron || field.name == amqp::header::kDeliveryDelay ||
        (field.name == amqp::header::kDeliveryTime && !is_past(field.value))) {
      return field.name;
    }
  }
  return std::nullopt;
}

}  // namespace

Outgoing::Outgoing(const Draft& draft) : delay_(draft.delay), mandatory_(draft.mandatory) {
  thread_local Buffer properties;
  properties.clear();
  amqp::write_properties(properties, draft.properties);
  bytes_ = std::make_unique_for_overwrite<char[]>(draft.exchange.size() + draft.routing_key.size() +
                                                  properties.size() + draft.body.size());
  amqp::Cursor cursor{bytes_.get()};
  const auto keep = [&cursor](std::string_view part) {
    const std::string_view kept(cursor.next, part.size());
    cursor.append(part);
    return kept;
  };
  exchange_ = keep(draft.exchange);
  routing_key_ = keep(draft.routing_key);
  properties_ = keep(properties.view());
  body_ = keep(draft.body);
}

std::string_view Outgoing::user_id() const {
  const bool present = (amqp::property_flags(properties_) & amqp::property_flag::kUserId) != 0;
  return present ? amqp::view_properties(properties_).user_id.value_or("") : "";
}

bool Outgoing::has_publish_id() const {
  const auto headers = amqp::view_properties(properties_).headers;
  return headers && headers->find(amqp::header::kPublishId);
}

std::optional<TtlLadder::Trip> Outgoing::trip() const {
  if (!delay_ || delay_->count() <= 0) {
    return std::nullopt;
  }
  return TtlLadder::Trip{exchange_, routing_key_, *delay_};
}

std::optional<Outcome> Outgoing::write(FrameSocket& socket, std::uint16_t channel) const {
  if (socket.has_extensions()) {
    return write_as(socket, channel, exchange_, properties_);
  }
  amqp::Properties properties = amqp::view_properties(properties_);
  const amqp::Table given = properties.headers.value_or(amqp::Table());
  if (!delay_) {
    const auto extension = extension_in(given);
    return extension ? needs_waybill(*extension)
                     : write_as(socket, channel, exchange_, properties_);
  }
  amqp::TableBuilder undelayed;
  undelayed.add_all_except(given, amqp::header::kDeliveryDelay, amqp::header::kDeliveryTime);
  if (const auto extension = extension_in(undelayed.view())) {
    return needs_waybill(*extension);
  }
  amqp::TableBuilder headers;
  add_without_delay_traces(headers, undelayed.view());
  const auto delayed = trip();
  if (delayed) {
    if (properties.expiration) {  // It would cut the wait short, and then be removed.
      return needs_waybill("a delay together with an expiration");
    }
    TtlLadder::add_step_headers(headers, *delayed);
  }
  properties.headers = headers.view();
  return write_as(socket, channel, delayed ? TtlLadder::entrance(*delay_) : std::string(exchange_),
                  amqp::encode_properties(properties));
}

std::optional<Outcome> Outgoing::write_as(FrameSocket& socket, std::uint16_t channel,
                                          std::string_view exchange,
                                          std::string_view properties) const {
  const std::size_t limit = socket.properties_max();
  if (properties.size() > limit) {
    return refusal(amqp::ReplyCode::precondition_failed,
                   fmt::format("the headers and properties take {} bytes; a frame holds {}",
                               properties.size(), limit));
  }
  amqp::write_method(socket.out(), channel, amqp::BasicPublish{exchange, routing_key_, mandatory_});
  amqp::write_content(socket.out(), channel, properties, body_, socket.frame_max());
  return std::nullopt;
}

bool Outgoing::resembles(const Content& returned, bool extensions) const {
  if (!mandatory_ || returned.routing_key != routing_key_ || returned.body != body_ ||
      returned.exchange != (!extensions && trip() ? TtlLadder::entrance(*delay_) : exchange_)) {
    return false;
  }
  const amqp::Properties ours = amqp::view_properties(properties_);
  const amqp::Properties theirs = amqp::view_properties(returned.properties);
  for (const auto name :
       {amqp::header::kPublishId, amqp::header::kScheduleKey, amqp::header::kScheduleCancel}) {
    const auto echoed = theirs.headers.value_or(amqp::Table()).find(name);
    const auto sent = ours.headers.value_or(amqp::Table()).find(name);
    if (echoed && (!sent || sent->raw != echoed->raw)) {
      return false;
    }
  }
  return ours.message_id == theirs.message_id;
}

}  // namespace waybill::client
