#include "links/keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <cmath>

#include "wire/amqp091/json_table.h"

namespace waybill::links {

namespace json = boost::json;

Keys::Keys(const json::value& value) : object_(value.if_object()) {
  // Erlang writes an empty object as a list.
  if (object_ == nullptr && value != json::array()) refuse("expected an object");
}

void Keys::refuse(std::string problem) {
  if (problem_.empty()) problem_ = std::move(problem);
}

void Keys::refuse(std::string_view key, std::string_view expected) {
  refuse(fmt::format("invalid '{}': expected {}", key, expected));
}

const json::value* Keys::find(std::string_view key) {
  asked_.insert(key);
  const json::value* value = object_ != nullptr ? object_->if_contains(key) : nullptr;
  return value != nullptr && !value->is_null() ? value : nullptr;
}

std::string_view Keys::either(std::string_view key, std::string_view old_key) {
  const bool has_old = find(old_key) != nullptr;
  return find(key) == nullptr && has_old ? old_key : key;
}

std::optional<std::string> Keys::text(std::string_view key) {
  const json::value* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_string() && value->get_string().size() <= amqp::kShortStringMax) {
    return std::string(value->get_string());
  }
  refuse(key, "a string of at most 255 bytes");
  return std::nullopt;
}

std::optional<std::int64_t> Keys::integer(std::string_view key, std::int64_t least,
                                          std::int64_t most) {
  const json::value* value = find(key);
  if (value == nullptr) return std::nullopt;
  json::error_code error;
  const auto number = value->to_number<std::int64_t>(error);
  if (!error && number >= least && number <= most) return number;
  refuse(key, fmt::format("a whole number from {} to {}", least, most));
  return std::nullopt;
}

std::optional<bool> Keys::flag(std::string_view key) {
  const json::value* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_bool()) return value->get_bool();
  refuse(key, "true or false");
  return std::nullopt;
}

std::string_view Keys::word(std::string_view key, std::initializer_list<std::string_view> words) {
  const auto given = text(key);
  const auto* found = given ? std::ranges::find(words, *given) : words.begin();
  if (found != words.end()) return *found;
  refuse(key, fmt::format("one of {}", fmt::join(words, ", ")));
  return *words.begin();
}

std::string Keys::table(std::string_view key) {
  const json::value* value = find(key);
  if (value == nullptr || *value == json::array()) return {};
  if (!value->is_object()) {
    refuse(key, "an object");
    return {};
  }
  const auto table = amqp::table_from_json(value->get_object(), amqp::FieldOrder::by_name);
  if (!table) refuse(fmt::format("invalid '{}': {}", key, table.error()));
  return table.value_or("");
}

Addresses Keys::addresses(std::string_view key, Query query) {
  const json::value* value = find(key);
  if (value == nullptr) {
    refuse(fmt::format("'{}' is missing", key));
    return {};
  }
  Addresses addresses;
  for (const json::value& uri : value->is_array() ? value->get_array() : json::array(1, *value)) {
    auto address = uri.is_string() ? parse_address(uri.get_string(), query)
                                   : tl::unexpected<std::string>("expected a URI, or a list");
    if (!address) {
      refuse(fmt::format("invalid '{}': {}", key, address.error()));
      return {};
    }
    addresses.push_back(std::move(*address));
  }
  if (addresses.empty()) refuse(key, "at least one URI");
  return addresses;
}

AckMode Keys::ack_mode() {
  const std::string_view mode = word("ack-mode", {"on-confirm", "on-publish", "no-ack"});
  if (mode == "on-confirm") return AckMode::on_confirm;
  return mode == "on-publish" ? AckMode::on_publish : AckMode::no_ack;
}

std::chrono::milliseconds Keys::reconnect_delay() {
  constexpr std::string_view kKey = "reconnect-delay";
  constexpr double kDefaultSeconds = 5;
  const json::value* value = find(kKey);
  json::error_code error;
  const double seconds = value != nullptr ? value->to_number<double>(error) : kDefaultSeconds;
  if (error || seconds < 0 || seconds > 86'400) {
    refuse(kKey, "seconds up to 86400, or 0 for never");
    return {};
  }
  return std::chrono::milliseconds(static_cast<std::int64_t>(std::ceil(seconds * 1000)));
}

std::uint16_t Keys::prefetch(std::string_view key) {
  constexpr std::int64_t kDefaultPrefetch = 1000;
  return static_cast<std::uint16_t>(integer(key, 0, UINT16_MAX).value_or(kDefaultPrefetch));
}

Parsed<void> Keys::finish() {
  // A misspelt key is the likelier cause of whatever else is wrong.
  for (const auto& field : object_ != nullptr ? *object_ : json::object()) {
    const std::string_view key = field.key();
    if (!asked_.contains(key)) return tl::unexpected(fmt::format("unknown key '{}'", key));
  }
  return problem_.empty() ? Parsed<void>() : tl::unexpected(problem_);
}

json::value parse_stored(std::string_view text) {
  return json::parse(text, {}, {.max_depth = 2 * amqp::kTableNestingDefault});
}

}  // namespace waybill::links
