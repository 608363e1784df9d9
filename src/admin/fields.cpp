#include "admin/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "admin/refusal.h"
#include "base/units.h"

namespace waybill::admin {
namespace {

constexpr std::size_t kNameBytesMax = 255;

void check_value_size(std::string_view key, std::size_t bytes) {
  if (bytes > kValueBytesMax) {
    throw bad_request("'{}' is longer than {}", key, format_bytes(kValueBytesMax));
  }
}

template <typename T>
T or_missing(std::string_view key, std::optional<T> otherwise) {
  if (!otherwise) {
    throw bad_request("'{}' is missing", key);
  }
  return *otherwise;
}

}  // namespace

std::string checked_name(std::string_view what, std::string_view text) {
  if (text.size() > kNameBytesMax) {
    throw bad_request("'{}' is longer than {} bytes", what, kNameBytesMax);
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

std::string_view Fields::long_text(std::string_view key,
                                   std::optional<std::string_view> otherwise) const {
  const json::value* value = find(key);
  if (value == nullptr) {
    return or_missing(key, otherwise);
  }
  if (!value->is_string()) {
    throw bad_request("'{}' must be a string", key);
  }
  return value->get_string();
}

std::string Fields::text(std::string_view key, std::optional<std::string_view> otherwise) const {
  const std::string_view given = long_text(key, otherwise);
  check_value_size(key, given.size());
  return std::string(given);
}

std::string Fields::name(std::string_view key, std::optional<std::string_view> otherwise) const {
  return checked_name(key, long_text(key, otherwise));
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
  std::size_t bytes = 0;
  const auto add = [&](std::string_view word) {
    // Even an empty word takes memory.
    check_value_size(key, bytes += std::max(word.size(), sizeof(std::string)));
    words.emplace_back(word);
  };
  const json::value* value = find(key);
  if (value != nullptr && value->is_string()) {
    const std::string_view text = value->get_string();
    for (std::size_t at = 0; (at = text.find_first_not_of(", ", at)) != std::string_view::npos;) {
      const std::string_view word = text.substr(at, text.find(',', at) - at);
      add(word.substr(0, word.find_last_not_of(' ') + 1));
      at += word.size();
    }
    return words;
  }
  for (const json::value& word : list(key)) {
    if (!word.is_string()) {
      throw bad_request("'{}' must be a list of strings", key);
    }
    add(word.get_string());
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
