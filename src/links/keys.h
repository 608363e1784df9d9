#pragma once

#include <boost/json/object.hpp>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "links/link.h"

namespace waybill::links {

/// Reads the keys of a link's definition, and remembers the first thing that is wrong with them. No
/// problem quotes a value, since that may be a password.
class Keys {
 public:
  /// `value` must outlive it.
  explicit Keys(const boost::json::value& value);

  /// Each is empty if the key is missing or bad.
  [[nodiscard]] std::optional<std::string> text(std::string_view key);
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view key, std::int64_t least,
                                                    std::int64_t most);
  [[nodiscard]] std::optional<bool> flag(std::string_view key);
  [[nodiscard]] const boost::json::value* find(std::string_view key);

  /// Tools send "" for a name that is not set.
  [[nodiscard]] std::string name(std::string_view key) { return text(key).value_or(""); }
  /// The first of `words` is the default.
  [[nodiscard]] std::string_view word(std::string_view key,
                                      std::initializer_list<std::string_view> words);
  /// A field table.
  [[nodiscard]] std::string table(std::string_view key);
  /// One URI or a list. The key is required.
  [[nodiscard]] Addresses addresses(std::string_view key, Query query = Query::checked);
  /// `key`, unless only its name from before RabbitMQ 3.7 is there.
  [[nodiscard]] std::string_view either(std::string_view key, std::string_view old_key);

  // Shovels and upstreams share these.
  [[nodiscard]] AckMode ack_mode();
  [[nodiscard]] std::chrono::milliseconds reconnect_delay();
  [[nodiscard]] std::uint16_t prefetch(std::string_view key);

  void refuse(std::string problem);
  void refuse(std::string_view key, std::string_view expected);
  /// Also refuses a key that nothing has asked for.
  [[nodiscard]] Parsed<void> finish();

 private:
  const boost::json::object* object_;
  std::set<std::string_view> asked_;
  std::string problem_;
};

/// For the text of a parameter.
[[nodiscard]] boost::json::value parse_stored(std::string_view text);

/// Whose rights a parameter's URIs without a host have.
[[nodiscard]] inline Owner owner_of(const broker::Parameter& parameter) {
  return parameter.user.empty() && parameter.token_rights.empty() ? broker_as_owner()
                                                                  : parameter.author();
}

}  // namespace waybill::links
