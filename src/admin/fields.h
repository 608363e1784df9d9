#pragma once

#include <boost/json/value.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::admin {

namespace json = boost::json;

/// For a text, a list of words or a field table that the broker would keep. The core handles each
/// in one step.
inline constexpr std::size_t kValueBytesMax = 1U << 20U;

/// Typed reading of an object that a user wrote. A member of the wrong type is thrown as a
/// `Refusal` that names it, and so is a missing one that has no default. Null counts as missing.
class Fields {
 public:
  explicit Fields(const json::object& object) : object_(&object) {}

  [[nodiscard]] const json::value* find(std::string_view key) const;

  /// Of any length, and valid as long as the object.
  [[nodiscard]] std::string_view long_text(std::string_view key,
                                           std::optional<std::string_view> otherwise = {}) const;
  [[nodiscard]] std::string text(std::string_view key,
                                 std::optional<std::string_view> otherwise = {}) const;
  /// Text that fits an AMQP short string.
  [[nodiscard]] std::string name(std::string_view key,
                                 std::optional<std::string_view> otherwise = {}) const;
  /// One of a set of words. An empty one, as typed clients send for none, is `otherwise` too.
  [[nodiscard]] std::string word(std::string_view key, std::string_view otherwise) const;
  /// Also takes "true" and "false", which RabbitMQ's own tools send.
  [[nodiscard]] bool flag(std::string_view key, bool otherwise = false) const;
  /// Also takes digits in a string.
  [[nodiscard]] std::int64_t integer(std::string_view key, std::int64_t least, std::int64_t most,
                                     std::optional<std::int64_t> otherwise = {}) const;
  /// Which of the words it is; the first if missing.
  [[nodiscard]] std::size_t choice(std::string_view key,
                                   std::initializer_list<std::string_view> words) const;
  /// A list of strings, or one string with commas. Empty if missing.
  [[nodiscard]] std::vector<std::string> words(std::string_view key) const;
  /// Empty if missing, or `[]`, which is how Erlang writes an empty one.
  [[nodiscard]] const json::object& object(std::string_view key) const;
  /// Empty if missing.
  [[nodiscard]] const json::array& list(std::string_view key) const;

 private:
  const json::object* object_;
};

/// From a number, or from digits in a string.
[[nodiscard]] std::optional<std::int64_t> whole_number(const json::value& value);

/// Throws a `Refusal` if `text` does not fit an AMQP short string.
std::string checked_name(std::string_view what, std::string_view text);

}  // namespace waybill::admin
