#pragma once

#include <optional>
#include <string_view>

#include "access/users.h"
#include "broker/vhost.h"

/// What a client may do, whether it speaks AMQP or HTTP. The refusals are in RabbitMQ's words.
namespace waybill::broker {

/// The release of RabbitMQ that clients are told they have reached.
inline constexpr std::string_view kRabbitMqVersion = "4.2.0";

/// The default exchange's name in permissions and URLs.
inline constexpr std::string_view kDefaultExchangeAlias = "amq.default";

/// `grant` is the user's in that vhost, or null.
[[nodiscard]] Result<> check_access(const Vhost& vhost, std::string_view user,
                                    const access::Grant* grant, access::Access access, Kind kind,
                                    std::string_view name);

[[nodiscard]] Result<> check_topic_access(const access::User& user, access::Access access,
                                          const Exchange& exchange, std::string_view routing_key);

/// The dead-letter or alternate exchange. Naming it in a new queue or exchange takes the rights to
/// read from that and to publish to this.
[[nodiscard]] std::optional<std::string_view> onward_exchange(Kind kind, amqp::Table arguments);

[[nodiscard]] Result<> check_unreserved(Kind kind, std::string_view name);
[[nodiscard]] Result<> check_deletable(const Vhost& vhost, std::string_view exchange);

[[nodiscard]] Result<> check_publishable(const Exchange& exchange);
[[nodiscard]] Result<> check_body_size(std::uint64_t bytes, std::uint64_t bytes_max);

/// `user` is null if the one that logged in as `name` has been deleted.
[[nodiscard]] Result<> check_user_id(const amqp::Properties& properties, std::string_view name,
                                     const access::User* user);

}  // namespace waybill::broker
