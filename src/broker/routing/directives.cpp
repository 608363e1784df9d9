#include "broker/routing/directives.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "broker/amqp10/carrying.h"
#include "broker/queues/link_id.h"
#include "broker/timers/recurrence.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using std::chrono::milliseconds;

std::optional<double> number_in(const amqp::Value& value) {
  auto number = value.as_double();
  if (const auto text = value.as_string()) {
    const auto digits = text->substr(text->starts_with('+') ? 1 : 0);
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number.emplace());
    if (error != std::errc{} || end != digits.end()) return std::nullopt;
  }
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// Rounded up, so that it is never early. Empty past `longest`.
std::optional<Duration> span_of(double count_ms, Duration longest) {
  const double micros = std::ceil(std::max(count_ms, 0.0) * 1000);
  if (micros > static_cast<double>(longest.count())) return std::nullopt;
  return Duration{static_cast<std::int64_t>(micros)};
}

Result<Duration> read_delay(std::string_view name, const amqp::Value& value) {
  const auto number = number_in(value);
  if (const auto delay = number ? span_of(*number, kLongestDelay) : std::nullopt) return *delay;
  return fail(Fault::invalid,
              "invalid header '{}': expected a number of milliseconds, at most 3652 days", name);
}

Result<WallTime> read_time(const amqp::Value& value, WallTime now) {
  const auto seconds = value.as_timestamp();
  const auto number = seconds ? static_cast<double>(*seconds) * 1000 : number_in(value);
  const auto latest = (now + kLongestDelay).time_since_epoch();
  if (const auto since = number ? span_of(*number, latest) : std::nullopt) return WallTime{*since};
  return fail(Fault::invalid,
              "invalid header '{}': expected epoch milliseconds or a timestamp, at most 3652 days "
              "from now",
              header::kDeliveryTime);
}

tl::unexpected<Error> lacks_header(std::string_view given, std::string_view needed) {
  return fail(Fault::invalid, "invalid header '{}': it needs the header '{}'", given, needed);
}

Result<> read_key(const amqp::Field& field, std::optional<amqp::Value>& key) {
  if (field.value.raw.empty() || !(field.value.as_string() || field.value.as_integer())) {
    return fail(Fault::invalid,
                "invalid header '{}': expected a string that is not empty, or an integer",
                field.name);
  }
  key = field.value;
  return {};
}

Result<> read_switch(const amqp::Field& field, bool& flag) {
  flag = field.value.as_flag() == true;
  if (field.value.as_flag()) return {};
  return fail(Fault::invalid, "invalid header '{}': expected true or false", field.name);
}

Result<> read_routes(const amqp::Field& field, std::optional<amqp::Array>& keys) {
  keys = field.value.as_array();
  if (keys) return {};
  return fail(Fault::invalid, "invalid message: {{unacceptable_type_in_header,\"{}\",{}}}",
              field.name, name_of(field.value.type));
}

/// `delay_header` is the name of one that the message has too, or empty.
[[gnu::noinline]] Result<WallTime> read_first_run(amqp::Table headers,
                                                  const std::optional<amqp::Value>& key,
                                                  std::string_view delay_header, WallTime now) {
  // A run's `message_id` is the key, an @ and up to 14 digits.
  constexpr std::size_t kKeyBytesMax = amqp::kShortStringMax - 15;
  if (!key) return lacks_header(header::kScheduleCron, header::kScheduleKey);
  if (key->raw.size() > kKeyBytesMax) {
    return fail(Fault::invalid, "invalid header '{}': with '{}' it may have at most {} bytes",
                header::kScheduleKey, header::kScheduleCron, kKeyBytesMax);
  }
  if (!delay_header.empty()) {
    return fail(Fault::invalid, "invalid header '{}': it cannot go with the header '{}'",
                header::kScheduleCron, delay_header);
  }
  return Recurrence::of(headers).map(
      [now](const Recurrence& runs) { return runs.next_after(now); });
}

std::string with_headers(amqp::Properties properties, const amqp::TableBuilder& headers) {
  properties.headers = headers.view();
  return encode_properties(properties);
}

amqp::TableBuilder headers_without(const amqp::Properties& properties, std::string_view name) {
  amqp::TableBuilder headers;
  headers.add_all_except(properties.headers.value_or(amqp::Table()), name);
  return headers;
}

}  // namespace

[[gnu::noinline, gnu::flatten]] Result<> Directives::read(amqp::Table headers, WallTime now) {
  std::optional<amqp::Value> delay;
  std::optional<amqp::Value> time;
  bool has_cron = false;
  bool has_zone = false;
  for (const amqp::Field field : headers) {
    Result<> valid;
    if (field.name == "CC" || field.name == "BCC") {
      valid = read_routes(field, field.name == "CC" ? cc : bcc);
    } else if (!field.name.starts_with("x-") || field.value.type == amqp::FieldType::none) {
      continue;
    } else if (field.name == header::kDeliveryDelay) {
      delay = field.value;
    } else if (field.name == header::kDeliveryTime) {
      time = field.value;
    } else if (field.name == header::kExchangeDelay) {
      x_delay = field.value;
    } else if (field.name == header::kScheduleKey) {
      valid = read_key(field, schedule_key);
    } else if (field.name == header::kPublishId) {
      valid = read_key(field, publish_id);
    } else if (field.name == header::kScheduleCancel) {
      valid = read_switch(field, cancel);
    } else if (field.name == header::kScheduleCron) {
      has_cron = true;
    } else if (field.name == header::kScheduleZone) {
      has_zone = true;
    } else if (field.name == amqp::kMovingName) {
      valid = read_switch(field, moving);
    } else if (field.name == kEnvelopeHeader) {
      has_envelope = true;
    }
    if (!valid) return valid;
  }
  if (cancel && !schedule_key) return lacks_header(header::kScheduleCancel, header::kScheduleKey);
  // A cancel may repeat the headers of the message that it is for.
  if (has_cron && !cancel) {
    const std::string_view delay_header = delay     ? header::kDeliveryDelay
                                          : time    ? header::kDeliveryTime
                                          : x_delay ? header::kExchangeDelay
                                                    : "";
    return read_first_run(headers, schedule_key, delay_header, now).map([&](WallTime at) {
      first_run = at;
    });
  }
  if (has_zone && !cancel) return lacks_header(header::kScheduleZone, header::kScheduleCron);
  if (delay)
    return read_delay(header::kDeliveryDelay, *delay).map([&](Duration wait) { due = now + wait; });
  if (time) return read_time(*time, now).map([&](WallTime at) { due = at; });
  return {};
}

Directives Directives::of_dead_letter(const amqp::Properties& properties) {
  Directives directives;
  if (const auto keys = find_header(properties, "CC")) directives.cc = keys->as_array();
  directives.x_delay = find_header(properties, header::kExchangeDelay);
  if (directives.x_delay && !directives.exchange_delay()) directives.x_delay.reset();
  return directives;
}

Result<Duration> Directives::exchange_delay() const {
  return read_delay(header::kExchangeDelay, *x_delay);
}

std::string Directives::properties_for_queue(amqp::Properties properties, bool scheduled) const {
  amqp::TableBuilder headers;
  headers.reserve(properties.headers->raw().size() + sizeof(std::int64_t));
  headers.add_all_except(*properties.headers, "BCC", header::kPublishId, amqp::kMovingName,
                         scheduled ? header::kPublishId : header::kScheduleKey,
                         due ? header::kDeliveryDelay : header::kPublishId,
                         due ? header::kDeliveryTime : header::kPublishId);
  if (due) headers.add(header::kDeliveryTime, floor<milliseconds>(*due).time_since_epoch().count());
  if (headers.empty() && publish_id && is_link_id(*publish_id)) {
    // The table was made only to carry that.
    properties.headers.reset();
    return encode_properties(properties);
  }
  return with_headers(properties, headers);
}

std::string Directives::properties_for_exchange(amqp::Properties properties, Duration delay) {
  amqp::TableBuilder headers;
  headers.add_all_except(*properties.headers, header::kPublishId, header::kExchangeDelay);
  headers.add(header::kExchangeDelay, -ceil<milliseconds>(delay).count());
  return with_headers(properties, headers);
}

std::string key_text(const amqp::Value& value) {
  if (const auto number = value.as_integer()) return std::to_string(*number);
  return std::string(value.raw);
}

std::string without_header(amqp::Properties properties, std::string_view name) {
  return with_headers(properties, headers_without(properties, name));
}

[[gnu::noinline]] std::string with_header(amqp::Properties properties, std::string_view name,
                                          std::int64_t value) {
  return with_headers(properties, headers_without(properties, name).add(name, value));
}

std::string with_header(amqp::Properties properties, std::string_view name,
                        std::string_view value) {
  return with_headers(properties, headers_without(properties, name).add(name, value));
}

}  // namespace waybill::broker
