// Listing, making and removing bindings.

#include <algorithm>
#include <boost/crc.hpp>

#include "admin/amqp_json.h"
#include "admin/call.h"
#include "admin/encoding.h"
#include "admin/listing.h"
#include "admin/objects.h"
#include "broker/routing/bindings.h"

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

class BindingRows {
 public:
  void add(const broker::Binding& binding) { rows_.push_back(copy_of(binding)); }

  void add_from(broker::Exchange& source) {
    for (const broker::Binding& binding : source.bindings()) {
      add(binding);
    }
    if (source.is_default()) {
      for (const auto& [name, queue] : source.vhost().queues()) {
        add({&source, queue.get(), name});
      }
    }
  }

  void add_to(broker::Holder& destination) {
    for (const broker::Binding* binding : destination.inbound()) {
      add(*binding);
    }
    if (destination.kind() == broker::Kind::queue) {
      add({destination.vhost().find_exchange(""), &destination, destination.name()});
    }
  }

  [[nodiscard]] http::Response response(const Call& call) {
    std::ranges::sort(rows_);
    const Listing listing{
        .size = rows_.size(),
        .name = [&](std::size_t row) { return std::string_view(rows_[row].source); },
        .render = [&](std::size_t row) { return describe(rows_[row]); }};
    return list_response(call, listing);
  }

  [[nodiscard]] static json::object describe(const BindingCopy& binding) {
    json::object object = to_json(binding);
    object["properties_key"] = properties_key(binding.routing_key, binding.arguments);
    return object;
  }

 private:
  std::vector<BindingCopy> rows_;
};

/// The two ends that the path names.
struct Ends {
  explicit Ends(const Call& call)
      : kind(call["kind"] == "q" ? broker::Kind::queue : broker::Kind::exchange),
        source(call.exchange()),
        destination(or_not_found(find_holder(call.vhost(), kind, call["destination"]))) {
    if (call["kind"] != "q" && call["kind"] != "e") {
      throw not_found();
    }
  }

  [[nodiscard]] std::vector<const broker::Binding*> bindings() const {
    std::vector<const broker::Binding*> between;
    std::ranges::copy_if(
        destination.inbound(), std::back_inserter(between),
        [&](const broker::Binding* binding) { return binding->source == &source; });
    return between;
  }

  [[nodiscard]] const broker::Binding& binding(std::string_view key) const {
    for (const broker::Binding* binding : bindings()) {
      // Scripts often send the routing key itself, encoded only once.
      if (properties_key(binding->routing_key, binding->arguments) == key ||
          (binding->arguments.empty() && binding->routing_key == key)) {
        return *binding;
      }
    }
    throw not_found();
  }

  void require_rights(const Call& call, std::string_view routing_key) const {
    check_bindable(source.name(), kind, destination.name());
    call.require(access::Access::write, kind, destination.name());
    call.require(access::Access::read, broker::Kind::exchange, source.name());
    call.require_topic(access::Access::read, source, routing_key);
    require_shared(destination);
  }

  broker::Kind kind;
  broker::Exchange& source;
  broker::Holder& destination;
};

template <void (*gather)(const Call&, BindingRows&)>
http::Response list_bindings(const Call& call) {
  BindingRows rows;
  call.core.look([&] { gather(call, rows); });
  return rows.response(call);
}

void all_bindings(const Call& call, BindingRows& rows) {
  for (const broker::Vhost* vhost : call.vhosts()) {
    for (const auto& [name, exchange] : vhost->exchanges()) {
      rows.add_from(*exchange);
    }
  }
}

void outbound(const Call& call, BindingRows& rows) { rows.add_from(call.exchange()); }

void inbound(const Call& call, BindingRows& rows) { rows.add_to(call.holder()); }

void between(const Call& call, BindingRows& rows) {
  for (const broker::Binding* binding : Ends(call).bindings()) {
    rows.add(*binding);
  }
}

http::Response show_binding(const Call& call) {
  BindingCopy found;
  call.core.look([&] { found = copy_of(Ends(call).binding(call["key"])); });
  return json_response(BindingRows::describe(found));
}

http::Response make_binding(const Call& call) {
  const json::object body = call.body();
  const std::string key = Fields(body).name("routing_key", "");
  const std::string arguments = table_from(Fields(body).object("arguments"));
  call.core.change([&] {
    const Ends ends(call);
    ends.require_rights(call, key);
    or_refuse(broker::Bindings::bind(ends.source, ends.destination, key, amqp::Table(arguments)));
  });
  const std::string location =
      percent_encoded(call["destination"]) + "/" + percent_encoded(properties_key(key, arguments));
  return {.status = 201, .headers = {{"Location", location}}};
}

http::Response delete_binding(const Call& call) {
  call.core.change([&] {
    const Ends ends(call);
    const BindingCopy binding = copy_of(ends.binding(call["key"]));
    ends.require_rights(call, binding.routing_key);
    broker::Bindings::unbind(ends.source, ends.destination, binding.routing_key,
                             amqp::Table(binding.arguments));
  });
  return no_content();
}

}  // namespace

Routes binding_routes() {
  using enum Role;
  return {
      {"GET", "bindings", management, list_bindings<all_bindings>},
      {"GET", "bindings/{vhost}", management, list_bindings<all_bindings>},
      {"GET", "queues/{vhost}/{queue}/bindings", management, list_bindings<inbound>},
      {"GET", "exchanges/{vhost}/{exchange}/bindings/source", management, list_bindings<outbound>},
      {"GET", "exchanges/{vhost}/{exchange}/bindings/destination", management,
       list_bindings<inbound>},
      {"GET", "bindings/{vhost}/e/{exchange}/{kind}/{destination}", management,
       list_bindings<between>},
      {"POST", "bindings/{vhost}/e/{exchange}/{kind}/{destination}", management, make_binding},
      {"GET", "bindings/{vhost}/e/{exchange}/{kind}/{destination}/{key}", management, show_binding},
      {"DELETE", "bindings/{vhost}/e/{exchange}/{kind}/{destination}/{key}", management,
       delete_binding},
  };
}

}  // namespace waybill::admin
