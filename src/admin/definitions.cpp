// Exporting and importing definitions.

#include <algorithm>

#include "admin/call.h"
#include "admin/figures.h"
#include "admin/import.h"
#include "base/version.h"

namespace waybill::admin {
namespace {

/// Whether it belongs to the topology, and not to one connection or to every vhost.
bool is_exported(broker::Kind kind, const broker::Declaration& declaration) {
  return kind == broker::Kind::queue ? declaration.exclusive_to == 0
                                     : broker::standard_exchange_type(declaration.name).empty();
}

void export_access(const Call& call, json::object& file) {
  json::array vhosts;
  json::array users;
  json::array permissions;
  json::array topic_permissions;
  for (const broker::Vhost* vhost : call.vhosts()) {
    vhosts.push_back(to_json(*vhost));
  }
  for (const auto& [name, user] : call.broker().users().all()) {
    users.push_back(to_json(user));
    add_permissions(permissions, user, nullptr);
    add_topic_permissions(topic_permissions, user, nullptr);
  }
  file["vhosts"] = std::move(vhosts);
  file["users"] = std::move(users);
  file["permissions"] = std::move(permissions);
  file["topic_permissions"] = std::move(topic_permissions);
  file["global_parameters"] = json::array();
}

/// A copy of the topology, which is turned into JSON off the broker's thread.
struct Topology {
  explicit Topology(const std::vector<broker::Vhost*>& vhosts)
      : queues(snapshots_of(vhosts, broker::Kind::queue)),
        exchanges(snapshots_of(vhosts, broker::Kind::exchange)) {
    for (const broker::Vhost* vhost : vhosts) {
      for (const auto& [name, policy] : vhost->policies()) {
        policies.push_back(to_json(vhost->name(), policy));
      }
      for (const auto& [name, exchange] : vhost->exchanges()) {
        for (const broker::Binding& binding : exchange->bindings()) {
          if (binding.destination->declaration().exclusive_to == 0) {
            bindings.push_back(copy_of(binding));
          }
        }
      }
    }
  }

  void write(json::object& file) {
    file["policies"] = std::move(policies);
    for (const auto& [section, holders] :
         {std::pair("queues", &queues), std::pair("exchanges", &exchanges)}) {
      json::array& rows = file[section].emplace_array();
      for (const Snapshot* holder : in_order(*holders)) {
        if (is_exported(holder->kind, holder->declaration)) {
          rows.push_back(to_json(holder->kind, holder->vhost, holder->declaration));
        }
      }
    }
    std::ranges::sort(bindings);
    json::array& rows = file["bindings"].emplace_array();
    for (const BindingCopy& binding : bindings) {
      rows.push_back(to_json(binding));
    }
  }

  std::vector<Snapshot> queues;
  std::vector<Snapshot> exchanges;
  std::vector<BindingCopy> bindings;
  json::array policies;
};

http::Response export_definitions(const Call& call) {
  const bool whole = call.variable("vhost") == nullptr;
  json::object file{{"rabbit_version", broker::kRabbitMqVersion},
                    {"rabbitmq_version", broker::kRabbitMqVersion},
                    {"product_name", "Waybill"},
                    {"product_version", version()},
                    {"rabbitmq_definition_format", whole ? "cluster" : "single_virtual_host"},
                    {"parameters", json::array()}};
  std::optional<Topology> topology;
  call.core.look([&] {
    topology.emplace(call.vhosts());
    if (whole) {
      export_access(call, file);
    }
  });
  topology->write(file);
  for (const char* section : {"policies", "queues", "exchanges", "bindings"}) {
    for (json::value& item : file[section].as_array()) {
      if (!whole) {
        item.as_object().erase("vhost");
      }
    }
  }
  return json_response(std::move(file));
}

http::Response import_definitions(const Call& call) {
  const std::string* vhost = call.variable("vhost");
  Import import(call.request.body, vhost != nullptr ? std::optional(*vhost) : std::nullopt);
  call.core.change([&] {
    std::ignore = call.vhosts();
    import.apply(call.broker(), call.user.name);
  });
  const std::vector<std::string>& lacking = import.unsupported();
  if (lacking.empty()) {
    return no_content();
  }
  return json_response(json::object{{"unsupported", json::array(lacking.begin(), lacking.end())}});
}

}  // namespace

Routes definition_routes() {
  using enum Role;
  return {
      {"GET", "definitions", administrator, export_definitions},
      {"POST", "definitions", administrator, import_definitions},
      {"GET", "definitions/{vhost}", administrator, export_definitions},
      {"POST", "definitions/{vhost}", administrator, import_definitions},
  };
}

}  // namespace waybill::admin
