#include "admin/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/stream_parser.hpp>
#include <charconv>

#include "admin/refusal.h"
#include "base/files.h"
#include "wire/amqp091/table.h"

namespace waybill::admin {
namespace {

constexpr std::size_t name_bytes_max = 255;

template <typename T>
T or_missing(std::string_view key, std::optional<T> otherwise) {
  if (!otherwise) {
    throw bad_request("'{}' is missing", key);
  }
  return *otherwise;
}

}  // namespace

json::object parse_object(std::string_view text) {
  text = without_byte_order_mark(text);
  if (text.empty()) {
    return {};
  }
  json::stream_parser parser({}, {.max_depth = amqp::kTableNestingDefault + 8});
  json::error_code error;
  const std::size_t read = parser.write(text, error);
  if (!error) {
    parser.finish(error);
  }
  if (error) {
    throw bad_request("not JSON in UTF-8: {} on line {}", error.message(),
                      std::ranges::count(text.substr(0, read), '\n') + 1);
  }
  json::value value = parser.release();
  if (!value.is_object()) {
    throw bad_request("the JSON must be an object");
  }
  return std::move(value.get_object());
}

std::string checked_name(std::string_view what, std::string_view text) {
  if (text.size() > name_bytes_max) {
    throw bad_request("'{}' is longer than {} bytes", what, name_bytes_max);
  }
  return std::string(text);
}

std::optional<std::int64_t> whole_number(const json::value& value) {
  json::error_code wrong;
  auto number = value.to_number<std::int64_t>(wrong);
  if (const json::string* digits = value.if_string()) {
    const auto [end, error] = std::from_chars(digits->begin(), digits->end(), number);
    return error == std::errc() && end == digits->end() ? std::optional(number) : std::nullopt;
  }
  return wrong ? std::nullopt : std::optional(number);
}

const json::value* Fields::find(std::string_view key) const {
  const json::value* value = object_->if_contains(key);
  return value != nullptr && !value->is_null() ? value : nullptr;
}

std::string Fields::text(std::string_view key, std::optional<std::string_view> otherwise) const {
  const json::value* value = find(key);
  if (value == nullptr) {
    return std::string(or_missing(key, otherwise));
  }
  if (!value->is_string()) {
    throw bad_request("'{}' must be a string", key);
  }
  return std::string(value->get_string());
}

std::string Fields::name(std::string_view key, std::optional<std::string_view> otherwise) const {
  return checked_name(key, text(key, otherwise));
}

std::string Fields::word(std::string_view key, std::string_view otherwise) const {
  const std::string given = text(key, "");
  return given.empty() ? std::string(otherwise) : given;
}

bool Fields::flag(std::string_view key, bool otherwise) const {
  const json::value* value = find(key);
  if (value == nullptr) {
    return otherwise;
  }
  if (!value->is_bool() && *value != "true" && *value != "false") {
    throw bad_request("'{}' must be true or false", key);
  }
  return value->is_bool() ? value->get_bool() : *value == "true";
}

std::int64_t Fields::integer(std::string_view key, std::int64_t least, std::int64_t most,
                             std::optional<std::int64_t> otherwise) const {
  const json::value* value = find(key);
  if (value == nullptr) {
    return or_missing(key, otherwise);
  }
  const auto number = whole_number(*value);
  if (!number || number < least || number > most) {
    throw bad_request("'{}' must be a whole number from {} to {}", key, least, most);
  }
  return *number;
}

std::size_t Fields::choice(std::string_view key,
                           std::initializer_list<std::string_view> words) const {
  const auto* found = std::ranges::find(words, text(key, *words.begin()));
  if (found == words.end()) {
    throw bad_request("'{}' must be one of {}", key, fmt::join(words, ", "));
  }
  return found - words.begin();
}

std::vector<std::string> Fields::words(std::string_view key) const {
  std::vector<std::string> words;
  const json::value* value = find(key);
  if (value != nullptr && value->is_string()) {
    const std::string_view text = value->get_string();
    for (std::size_t at = 0; (at = text.find_first_not_of(", ", at)) != std::string_view::npos;) {
      const std::string_view word = text.substr(at, text.find(',', at) - at);
      words.emplace_back(word.substr(0, word.find_last_not_of(' ') + 1));
      at += word.size();
    }
    return words;
  }
  for (const json::value& word : list(key)) {
    if (!word.is_string()) {
      throw bad_request("'{}' must be a list of strings", key);
    }
    words.emplace_back(word.get_string());
  }
  return words;
}

const json::object& Fields::object(std::string_view key) const {
  static const json::object none;
  const json::value* value = find(key);
  if (value == nullptr || (value->is_array() && value->get_array().empty())) {
    return none;
  }
  if (!value->is_object()) {
    throw bad_request("'{}' must be an object", key);
  }
  return value->get_object();
}

const json::array& Fields::list(std::string_view key) const {
  static const json::array none;
  const json::value* value = find(key);
  if (value != nullptr && !value->is_array()) {
    throw bad_request("'{}' must be a list", key);
  }
  return value != nullptr ? value->get_array() : none;
}

}  // namespace waybill::admin
