// How shovels and federation links are doing. What defines them is in parameters.cpp.

#include "admin/links.h"

#include <fmt/chrono.h>

#include "admin/encoding.h"
#include "admin/listing.h"

namespace waybill::admin {
namespace {

using links::FederationLink;
using links::Link;
using links::Shovel;

json::object describe_link(const Call& call, const std::string& vhost, const Link::Status& status) {
  const std::time_t since = epoch_ms(status.since) / 1000;
  return {{"node", call.node.name},
          {"vhost", vhost},
          {"timestamp", fmt::format("{:%F %T}", fmt::gmtime(since))},
          {"forwarded", status.forwarded},
          {"pending", status.pending}};
}

void describe_side(json::object& object, const std::string& prefix,
                   const links::ShovelDefinition::Side& side, const std::string& uri) {
  object[prefix + "uri"] = uri;
  object[prefix + "protocol"] = side.protocol;
  if (!side.queue.empty()) object[prefix + "queue"] = side.queue;
  if (side.exchange) object[prefix + "exchange"] = *side.exchange;
  if (side.routing_key) object[prefix + "exchange_key"] = *side.routing_key;
  if (!side.amqp10_address.empty()) object[prefix + "address"] = side.amqp10_address;
}

json::object describe_shovel(const Call& call, const std::string& vhost, const Shovel& shovel) {
  constexpr std::array kStates{"starting", "running", "terminated"};
  const Link::Status status = shovel.status();
  json::object object = describe_link(call, vhost, status);
  object["name"] = shovel.name();
  object["type"] = "dynamic";
  object["state"] = kStates[static_cast<std::size_t>(status.state)];
  if (!status.problem.empty()) object["reason"] = as_text(status.problem);
  if (status.state == Link::State::running) {
    object["blocked_status"] = status.problem.empty() ? "running" : "blocked";
  }
  object["remaining"] = status.remaining ? json::value(*status.remaining) : "unlimited";
  describe_side(object, "src_", shovel.definition().source, status.source_uri);
  describe_side(object, "dest_", shovel.definition().target, status.target_uri);
  return object;
}

json::object describe_federation_link(const Call& call, const std::string& vhost,
                                      const FederationLink& link) {
  constexpr std::array kStates{"starting", "running", "error"};
  const Link::Status status = link.status();
  const std::string kind(name_of(link.kind()));
  json::object object = describe_link(call, vhost, status);
  object["id"] = link.id();
  object["type"] = kind;
  object[kind] = as_text(link.name());
  object["upstream_" + kind] = as_text(link.upstream_name());
  object["upstream"] = link.upstream().name;
  object["uri"] = status.source_uri;
  object["consumer_tag"] = link.consumer_tag();
  object["status"] = kStates[static_cast<std::size_t>(status.state)];
  if (!status.problem.empty()) {
    object[status.state == Link::State::failed ? "error" : "reason"] = as_text(status.problem);
  }
  return object;
}

Listing shovel_listing(const Call& call) {
  return listing_of(shovels_of(call), [&call](const LinkIn<Shovel>& one) {
    return Item{one.link.name(),
                [&call, one] { return copy_of(describe_shovel(call, one.vhost, one.link)); }};
  });
}

http::Response list_shovels(const Call& call) { return list_response(call, shovel_listing(call)); }

http::Response show_shovel(const Call& call) {
  return json_response(first_item(call, shovel_listing(call)));
}

http::Response delete_shovel(const Call& call) {
  call.core.change([&] {
    if (!call.vhost().parameters().remove(links::kShovelComponent, call["key"])) throw not_found();
  });
  return no_content();
}

http::Response restart_shovel(const Call& call) {
  call.core.look([&] {
    if (!call.node.server.links().shovels().restart(call.vhost(), call["key"])) throw not_found();
  });
  return no_content();
}

Listing federation_listing(const Call& call) {
  return listing_of(federation_links_of(call), [&call](const LinkIn<FederationLink>& one) {
    return Item{one.link.name(), [&call, one] {
                  return copy_of(describe_federation_link(call, one.vhost, one.link));
                }};
  });
}

http::Response list_federation_links(const Call& call) {
  return list_response(call, federation_listing(call));
}

http::Response restart_federation_link(const Call& call) {
  std::optional<links::Federation::Key> holder;
  visit_all(call, federation_links_of(call), [&](const LinkIn<FederationLink>& one) {
    if (one.link.id() == call["key"]) holder.emplace(one.link.kind(), one.link.name());
  });
  if (!holder) throw not_found();
  call.core.look(
      [&] { call.node.server.links().federation().restart(call["vhost"], *holder, call["key"]); });
  return no_content();
}

}  // namespace

Walk<LinkIn<Shovel>> shovels_of(const Call& call) {
  auto each = each_entry(
      [](const std::string& /*name*/, const auto& shovel, const std::string& vhost,
         const auto& visit) {
        visit({vhost, *shovel});
        return false;
      },
      call.variable("key"));
  return in_vhosts<LinkIn<Shovel>>(
      call, Reach::monitored, [&call, each](broker::Vhost& vhost, const auto& visit) mutable {
        return each(call.node.server.links().shovels().in(vhost), vhost.name(), visit);
      });
}

Walk<LinkIn<FederationLink>> federation_links_of(const Call& call) {
  auto each_link = each_entry<std::size_t>(
      [](std::size_t /*position*/, const auto& link, const std::string& vhost, const auto& visit) {
        visit({vhost, *link});
        return false;
      });
  auto each = each_entry<links::Federation::Key>(
      [each_link](const auto& /*holder*/, const auto& all, const std::string& vhost,
                  const auto& visit) mutable { return each_link(all, vhost, visit); });
  return in_vhosts<LinkIn<FederationLink>>(
      call, Reach::monitored, [&call, each](broker::Vhost& vhost, const auto& visit) mutable {
        return each(call.node.server.links().federation().in(vhost.name()), vhost.name(), visit);
      });
}

Endpoints link_endpoints() {
  using enum Role;
  return {
      {"GET", "shovels", monitoring, list_shovels},
      {"GET", "shovels/{vhost}", monitoring, list_shovels},
      {"GET", "shovels/vhost/{vhost}/{key}", monitoring, show_shovel},
      {"DELETE", "shovels/vhost/{vhost}/{key}", policymaker, delete_shovel},
      {"DELETE", "shovels/vhost/{vhost}/{key}/restart", policymaker, restart_shovel},
      {"GET", "federation-links", monitoring, list_federation_links},
      {"GET", "federation-links/{vhost}", monitoring, list_federation_links},
      {"DELETE", "federation-links/vhost/{vhost}/{key}/{node}/restart", policymaker,
       restart_federation_link},
  };
}

}  // namespace waybill::admin
