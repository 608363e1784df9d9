// Listing, making and removing bindings.

#include <algorithm>
#include <boost/crc.hpp>

#include "admin/amqp_json.h"
#include "admin/call.h"
#include "admin/encoding.h"
#include "admin/listing.h"
#include "admin/objects.h"
#include "session/topology.h"

namespace waybill::admin {
namespace {

/// Tells apart the bindings between one pair: the routing key, and a digest of any arguments.
std::string properties_key(std::string_view routing_key, std::string_view arguments) {
  std::string key = percent_encoded(routing_key);
  for (std::size_t at = 0; (at = key.find('~', at)) != std::string::npos;) {
    key.replace(at, 1, "%7E");
  }
  if (arguments.empty()) {
    return key.empty() ? "~" : key;
  }
  boost::crc_32_type digest;
  digest.process_bytes(arguments.data(), arguments.size());
  return fmt::format("{}~{:08x}", key, digest.checksum());
}

json::object describe_binding(const BindingCopy& binding) {
  json::object object = to_json(binding);
  object["properties_key"] = properties_key(binding.routing_key, binding.arguments);
  return object;
}

Item binding_item(const broker::Binding& binding) {
  return {binding.source->name(), [&binding] {
            BindingCopy copy = copy_of(binding);
            const std::size_t bytes = copy.bytes();
            return ItemCopy{bytes, [copy = std::move(copy)] { return describe_binding(copy); }};
          }};
}

broker::Kind destination_kind(const Call& call) {
  if (call["kind"] != "q" && call["kind"] != "e") throw not_found();
  return call["kind"] == "q" ? broker::Kind::queue : broker::Kind::exchange;
}

void require_both_ends(const Call& call) {
  std::ignore = call.exchange();
  or_not_found(find_holder(call.vhost(), destination_kind(call), call["destination"]));
}

/// Binds or unbinds the two ends that the path names.
void change_binding(const Call& call, std::string_view routing_key, std::string_view arguments,
                    decltype(&session::Topology::bind) change) {
  const std::string source = call.name();
  call.core.change([&] {
    require_both_ends(call);
    session::Session caller = call.open_session();
    or_refuse(
        (session::Topology(caller).*change)({source, destination_kind(call), call["destination"],
                                             routing_key, amqp::Table(arguments)}));
  });
}

/// Walks the bindings of the path's queue or exchange with `inner`, and ends if that is deleted.
template <typename Inner>
Walk<broker::Binding> of_holder_in_path(const Call& call, Inner inner) {
  return [&call, inner, id = broker::ObjectId()](const Visit<broker::Binding>& visit) mutable {
    if (id == broker::ObjectId()) {
      if (call.variable("destination") != nullptr) require_both_ends(call);
      id = call.holder().id();
    }
    broker::Holder* holder = call.broker().registry().find(id);
    return holder != nullptr && !holder->vhost().deleted() && inner(*holder, visit);
  };
}

Walk<broker::Binding> outbound(const Call& call, OutboundWalk walk) {
  return of_holder_in_path(call, [walk](broker::Holder& source, const auto& visit) mutable {
    return walk(static_cast<broker::Exchange&>(source), visit);
  });
}

Walk<broker::Binding> between(const Call& call) {
  return outbound(call, {destination_kind(call), call["destination"]});
}

http::Response list_bindings(const Call& call) {
  return list_response(call, listing_of(bindings_of(call), binding_item));
}

http::Response list_outbound(const Call& call) {
  return list_response(call, listing_of(outbound(call, {}), binding_item));
}

http::Response list_between(const Call& call) {
  return list_response(call, listing_of(between(call), binding_item));
}

http::Response list_inbound(const Call& call) {
  // The set is in the order of addresses, so `after` marks a place and is never followed.
  auto step = [after = static_cast<const broker::Binding*>(nullptr)](broker::Holder& destination,
                                                                     const auto& visit) mutable {
    if (const auto next = destination.inbound().upper_bound(after);
        next != destination.inbound().end()) {
      after = *next;
      if (!after->source->deleted()) visit(*after);
      return true;
    }
    if (destination.kind() == broker::Kind::queue) {
      visit({destination.vhost().find_exchange(""), &destination, destination.name()});
    }
    return false;
  };
  const auto describe = [](const broker::Binding& binding) {
    Item item = binding_item(binding);
    item.rank = binding.source->name() + '\0' + binding.routing_key + '\0' + binding.arguments;
    return item;
  };
  return list_response(call, listing_of(of_holder_in_path(call, step), describe),
                       Walked::unordered);
}

BindingCopy binding_in_path(const Call& call) {
  std::optional<BindingCopy> found;
  const Visit<broker::Binding> compare = [&, &key = call["key"]](const broker::Binding& binding) {
    call.broker().meter().add(cost::kLookUp + (4 * binding.arguments.size()));
    // Scripts often send the routing key itself, encoded only once.
    if (properties_key(binding.routing_key, binding.arguments) == key ||
        (binding.arguments.empty() && binding.routing_key == key)) {
      found = copy_of(binding);
    }
  };
  call.core.look_in_steps([&, walk = between(call)] { return walk(compare) && !found; });
  return or_not_found(found ? &*found : nullptr);
}

http::Response show_binding(const Call& call) {
  return json_response(describe_binding(binding_in_path(call)));
}

http::Response make_binding(const Call& call) {
  const json::object body = call.body();
  const std::string key = Fields(body).name("routing_key", "");
  const std::string arguments = table_from(Fields(body).object("arguments"));
  change_binding(call, key, arguments, &session::Topology::bind);
  const std::string location =
      percent_encoded(call["destination"]) + "/" + percent_encoded(properties_key(key, arguments));
  return {.status = 201, .headers = {{"Location", location}}};
}

http::Response delete_binding(const Call& call) {
  const BindingCopy binding = binding_in_path(call);
  change_binding(call, binding.routing_key, binding.arguments, &session::Topology::unbind);
  return no_content();
}

}  // namespace

Endpoints binding_endpoints() {
  using enum Role;
  return {
      {"GET", "bindings", management, list_bindings},
      {"GET", "bindings/{vhost}", management, list_bindings},
      {"GET", "queues/{vhost}/{queue}/bindings", management, list_inbound},
      {"GET", "exchanges/{vhost}/{exchange}/bindings/source", management, list_outbound},
      {"GET", "exchanges/{vhost}/{exchange}/bindings/destination", management, list_inbound},
      {"GET", "bindings/{vhost}/e/{exchange}/{kind}/{destination}", management, list_between},
      {"POST", "bindings/{vhost}/e/{exchange}/{kind}/{destination}", management, make_binding},
      {"GET", "bindings/{vhost}/e/{exchange}/{kind}/{destination}/{key}", management, show_binding},
      {"DELETE", "bindings/{vhost}/e/{exchange}/{kind}/{destination}/{key}", management,
       delete_binding},
  };
}

}  // namespace waybill::admin
