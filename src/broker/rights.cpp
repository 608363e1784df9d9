#include "broker/rights.h"

namespace waybill::broker {

Result<> check_access(const Vhost& vhost, std::string_view user, const access::Grant* grant,
                      access::Access access, Kind kind, std::string_view name) {
  if (kind == Kind::exchange && name.empty()) name = kDefaultExchangeAlias;
  if (grant != nullptr && grant->allows(access, name)) return {};
  return fail(Fault::forbidden, "{} access to {} refused for user '{}'", to_string(access),
              vhost.label(kind, name), user);
}

Result<> check_topic_access(const access::User& user, access::Access access,
                            const Exchange& exchange, std::string_view routing_key) {
  if (!exchange.is_topic() || user.topic_grants.empty() ||
      user.allows_topic(exchange.vhost().name(), exchange.name(), access, routing_key)) {
    return {};
  }
  return fail(Fault::forbidden, "{} access to topic '{}' in {} refused for user '{}'",
              to_string(access), routing_key, exchange.label(), user.name);
}

std::optional<std::string_view> onward_exchange(Kind kind, amqp::Table arguments) {
  const auto name =
      arguments.find(kind == Kind::queue ? "x-dead-letter-exchange" : "alternate-exchange");
  return name ? name->as_string() : std::nullopt;
}

Result<> check_unreserved(Kind kind, std::string_view name) {
  if (!name.starts_with("amq.")) return {};
  return fail(Fault::forbidden, "{} name '{}' contains reserved prefix 'amq.*'", name_of(kind),
              name);
}

Result<> check_deletable(const Vhost& vhost, std::string_view exchange) {
  if (!exchange.empty() && !exchange.starts_with("amq.")) return {};
  return fail(Fault::forbidden, "deletion of system {} not allowed",
              vhost.label(Kind::exchange, exchange));
}

Result<> check_publishable(const Exchange& exchange) {
  if (!exchange.declaration().internal) return {};
  return fail(Fault::forbidden, "cannot publish to internal {}", exchange.label());
}

Result<> check_body_size(std::uint64_t bytes, std::uint64_t bytes_max) {
  if (bytes <= bytes_max) return {};
  return fail(Fault::invalid, "message size {} is larger than configured max size {}", bytes,
              bytes_max);
}

Result<> check_user_id(const amqp::Properties& properties, std::string_view name,
                       const access::User* user) {
  if (properties.user_id.value_or(name) == name ||
      (user != nullptr && user->has_tag("impersonator"))) {
    return {};
  }
  return fail(Fault::invalid, "user_id property set to '{}' but authenticated user was '{}'",
              *properties.user_id, name);
}

}  // namespace waybill::broker
