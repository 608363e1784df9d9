#include "admin/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

#include "admin/json_parsing.h"

namespace waybill::admin {
namespace {

/// Null if the user has been deleted since the login, or may not enter the vhost.
const access::Grant* grant_of(const Call& call, std::string_view vhost) {
  const access::User* user = call.broker().users().find(call.user.name);
  return user != nullptr ? user->grant_in(vhost) : nullptr;
}

}  // namespace

const std::string* Call::variable(std::string_view name) const {
  const auto found = std::ranges::find(variables, name, &http::Fields::value_type::first);
  return found != variables.end() ? &found->second : nullptr;
}

const std::string& Call::operator[](std::string_view name) const {
  return or_not_found(variable(name));
}

json::object Call::body() const {
  const std::uint64_t before = memory.bytes();
  json::object object = parse_object(request.body, &memory);
  memory.grow(memory.bytes() - before);
  return object;
}

json::object Call::body_with_only(std::initializer_list<std::string_view> known) const {
  json::object object = body();
  for (const auto& [key, value] : object) {
    const std::string_view field = key;
    if (std::ranges::find(known, field) == known.end()) {
      throw bad_request("unknown field '{}'; this call takes [{}]", field, fmt::join(known, ", "));
    }
  }
  return object;
}

bool Call::has(Role role) const {
  const bool monitors = user.has_tag("monitoring");
  const bool makes_policy = user.has_tag("policymaker");
  return user.has_tag("administrator") || (role == Role::monitoring && monitors) ||
         (role == Role::policymaker && makes_policy) ||
         (role == Role::management && (monitors || makes_policy || user.has_tag("management")));
}

bool Call::sees(std::string_view vhost) const {
  return has(Role::administrator) || grant_of(*this, vhost) != nullptr;
}

bool Call::may(access::Access access, std::string_view name) const {
  const access::Grant* grant = grant_of(*this, (*this)["vhost"]);
  return grant != nullptr &&
         grant->allows(access, name.empty() ? session::kDefaultExchangeAlias : name);
}

session::Rights Call::rights() const { return {vhost(), user.name}; }

void Call::require(access::Access access, broker::Kind kind, std::string_view name) const {
  or_refuse(rights().check(access, kind, name));
}

void Call::require_topic(access::Access access, const broker::Exchange& exchange,
                         std::string_view routing_key) const {
  or_refuse(rights().check_topic(access, exchange, routing_key));
}

broker::Vhost& Call::vhost() const { return or_not_found(broker().find_vhost((*this)["vhost"])); }

void Call::require_vhost_in_path() const {
  if (variable("vhost") != nullptr) std::ignore = vhost();
}

broker::Kind Call::kind() const {
  return request.path.at(1) == "queues" ? broker::Kind::queue : broker::Kind::exchange;
}

std::string Call::name() const {
  if (kind() == broker::Kind::queue) {
    return (*this)["queue"];
  }
  return (*this)["exchange"] == session::kDefaultExchangeAlias ? "" : (*this)["exchange"];
}

broker::Holder& Call::holder() const {
  return kind() == broker::Kind::queue ? static_cast<broker::Holder&>(queue()) : exchange();
}

broker::Queue& Call::queue() const { return or_not_found(vhost().find_queue(name())); }

broker::Queue& Call::shared_queue() const {
  broker::Queue& found = queue();
  require_shared(found);
  return found;
}

broker::Exchange& Call::exchange() const { return or_not_found(vhost().find_exchange(name())); }

broker::Holder& Call::readable_holder() const {
  require(access::Access::read, kind(), name());
  return holder();
}

void require_shared(const broker::Holder& holder) {
  if (holder.declaration().exclusive_to != 0) {
    throw bad_request("cannot obtain exclusive access to locked {}", holder.label());
  }
}

http::Response json_response(const json::value& value, unsigned status) {
  return {.status = status, .content_type = "application/json", .body = serialize(value)};
}

}  // namespace waybill::admin
