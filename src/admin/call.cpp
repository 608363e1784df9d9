#include "admin/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>

#include "admin/json_parsing.h"
#include "session/topology.h"

namespace waybill::admin {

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

json::object Call::body_with_only(const std::vector<std::string_view>& known) const {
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

void Call::require(Role role) const {
  constexpr std::array kRoleNames{"management", "monitor", "policymaker", "administrator"};
  if (!has(role)) {
    throw not_authorised(fmt::format("Not {} user", kRoleNames[static_cast<std::size_t>(role)]));
  }
}

bool Call::sees(std::string_view vhost) const {
  if (has(Role::administrator)) return true;
  if (user.granted.token) return user.granted.token->allows_vhost(vhost);
  const access::User* present = broker().users().find(user.name);
  return present != nullptr && present->grant_in(vhost) != nullptr;
}

bool Call::may(access::Access access, broker::Kind kind, std::string_view name) const {
  const broker::Vhost* found = broker().find_vhost((*this)["vhost"]);
  return found != nullptr && session::Rights(*found, user.identity()).check(access, kind, name);
}

void Call::require(access::Access access) const {
  or_refuse(session::Rights(vhost(), user.identity()).check(access, kind(), name()));
}

session::Session Call::open_session() const {
  session::Sessions& sessions = node.server.sessions();
  return {sessions, sessions.new_id(), vhost(), user.identity()};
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

broker::Queue& Call::consumable_queue() const {
  session::Session caller = open_session();
  return *or_refuse_in_path(session::Topology(caller).readable_queue(name()));
}

broker::Exchange& Call::exchange() const { return or_not_found(vhost().find_exchange(name())); }

broker::Holder& Call::readable_holder() const {
  require(access::Access::read);
  return holder();
}

http::Response json_response(const json::value& value, unsigned status) {
  return {.status = status, .content_type = "application/json", .body = serialize(value)};
}

}  // namespace waybill::admin
