#pragma once

#include <optional>
#include <string>
#include <vector>

#include "links/definitions.h"
#include "links/link.h"

namespace waybill::links {

/// The value of a `federation-upstream` parameter, with what a set says about it.
struct Upstream {
  [[nodiscard]] static Parsed<Upstream> parse(const boost::json::value& value);
  [[nodiscard]] static Parsed<void> check_set(std::string_view name,
                                              const boost::json::value& value);
  /// Those that its policy names, and which exist.
  [[nodiscard]] static std::vector<Upstream> of(const broker::Holder& holder);

  /// Whether a link for the one need not be restarted for the other.
  [[nodiscard]] bool is_same(const Upstream& other) const {
    return name == other.name && text == other.text && owner.name == other.owner.name &&
           owner.packed_rights() == other.owner.packed_rights();
  }

  std::string name;
  Owner owner;
  std::string text;  ///< The JSON that all the rest comes from. It may hold a password.

  Addresses addresses;
  std::string exchange;  ///< Both are empty for the downstream's name.
  std::string queue;
  std::string consumer_tag;
  std::uint16_t prefetch = 0;
  std::chrono::milliseconds reconnect_delay{};
  AckMode ack_mode = AckMode::on_confirm;
  bool trusts_user_id = false;
  std::int64_t max_hops = 1;
  std::string queue_arguments;  ///< Of the queue that an exchange's link keeps upstream.
  bool cleans_up = true;
};

}  // namespace waybill::links
