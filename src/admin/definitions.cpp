// Exporting and importing definitions.

#include <algorithm>

#include "admin/call.h"
#include "admin/figures.h"
#include "admin/import.h"
#include "base/text.h"
#include "base/version.h"
#include "net/http/form.h"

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
      for (const auto& [name, policy] : vhost->policies().all()) {
        policies.push_back(to_json(vhost->name(), *policy));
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

/// The file and the options of an import, from a body and a query, or from a form.
struct Upload {
  explicit Upload(const http::Request& request) {
    for (const auto& [name, value] : request.query) {
      set(name, value);
    }
    if (!http::is_form(request)) {
      file = request.body;
      return;
    }
    const auto form = http::parse_form(request);
    if (!form || std::ranges::count(*form, "file", &http::FormField::name) != 1) {
      throw bad_request("the form must be whole, with the definitions in one field 'file'");
    }
    for (const auto& [name, value] : *form) {
      if (name == "file") {
        file = value;
      }
      set(name, value);
    }
  }

  /// A dry run that was misread would change the broker, so no value is no "false".
  void set(std::string_view name, std::string_view value) {
    if (name == "partial" || name == "dry_run" || name == "dry-run") {
      (name == "partial" ? partial : dry_run) = Fields(json::object{{name, value}}).flag(name);
    }
  }

  std::string_view file;
  bool partial = false;
  bool dry_run = false;
};

http::Response import_report(const Omissions& omissions, bool fails) {
  const auto& [unsupported, skipped] = omissions;
  if (unsupported.empty() && skipped.empty()) {
    return no_content();
  }
  json::object answer{{"unsupported", json::array(unsupported.begin(), unsupported.end())},
                      {"skipped", json::array(skipped.begin(), skipped.end())}};
  if (fails) {
    answer["error"] = "bad_request";
    answer["reason"] = printable(omissions.reason());
  }
  return json_response(answer, fails ? 400 : 200);
}

http::Response import_definitions(const Call& call) {
  const Upload upload(call.request);
  const std::string* vhost = call.variable("vhost");
  const DefinitionsFile file =
      read_definitions(upload.file, vhost != nullptr ? std::optional(*vhost) : std::nullopt);
  Omissions omissions;
  bool fails = false;
  call.core.change([&] {
    std::ignore = call.vhosts();
    const Import import(call.broker(), file, Import::Existing::update);
    omissions = import.omissions();
    fails = !upload.partial && !omissions.unsupported.empty();
    if (!fails && !upload.dry_run) {
      import.apply(call.user.name);
    }
  });
  http::Response response = import_report(omissions, fails);
  response.changed_nothing = fails || upload.dry_run;
  return response;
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
