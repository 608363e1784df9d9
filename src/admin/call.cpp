#include "admin/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/serialize.hpp>

namespace waybill::admin {

const std::string* Call::variable(std::string_view name) const {
  const auto found = std::ranges::find(variables, name, &http::Fields::value_type::first);
  return found != variables.end() ? &found->second : nullptr;
}

const std::string& Call::operator[](std::string_view name) const {
  return or_not_found(variable(name));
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
  return user.grant_in(vhost) != nullptr || has(Role::administrator);
}

bool Call::may(access::Access access, std::string_view name) const {
  const access::Grant* grant = user.grant_in((*this)["vhost"]);
  return grant != nullptr &&
         grant->allows(access, name.empty() ? broker::kDefaultExchangeAlias : name);
}

void Call::require(access::Access access, broker::Kind kind, std::string_view name) const {
  or_refuse(broker::check_access(vhost(), user.name, user.grant_in((*this)["vhost"]), access, kind,
                                 name));
}

void Call::require_topic(access::Access access, const broker::Exchange& exchange,
                         std::string_view routing_key) const {
  or_refuse(broker::check_topic_access(user, access, exchange, routing_key));
}

broker::Vhost& Call::vhost() const { return or_not_found(broker().find_vhost((*this)["vhost"])); }

std::vector<broker::Vhost*> Call::vhosts() const {
  if (variable("vhost") != nullptr) {
    return {&vhost()};
  }
  std::vector<broker::Vhost*> seen;
  for (const auto& [name, vhost] : broker().vhosts()) {
    if (sees(name)) {
      seen.push_back(vhost.get());
    }
  }
  return seen;
}

broker::Kind Call::kind() const {
  return request.path.at(1) == "queues" ? broker::Kind::queue : broker::Kind::exchange;
}

std::string Call::name() const {
  if (kind() == broker::Kind::queue) {
    return (*this)["queue"];
  }
  return (*this)["exchange"] == broker::kDefaultExchangeAlias ? "" : (*this)["exchange"];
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

void require_shared(const broker::Holder& holder) {
  if (holder.declaration().exclusive_to != 0) {
    throw bad_request("cannot obtain exclusive access to locked {}", holder.label());
  }
}

http::Response json_response(const json::value& value, unsigned status) {
  return {.status = status, .content_type = "application/json", .body = serialize(value)};
}

http::Response list_response(const Call& call, const json::array& rows) {
  return {.content_type = "application/json", .body = list_body(call.request, rows)};
}

http::Response list_response(const Call& call, const Listing& listing) {
  return {.content_type = "application/json", .body = list_body(call.request, listing)};
}

}  // namespace waybill::admin
