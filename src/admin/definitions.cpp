// Exporting and importing definitions.

#include <fmt/format.h>

#include <algorithm>

#include "admin/definition_lists.h"
#include "admin/footprint.h"
#include "admin/import.h"
#include "base/text.h"
#include "base/version.h"
#include "net/http/form.h"

namespace waybill::admin {
namespace {

/// Enough for a short file to be checked and applied in one turn.
constexpr Work kFirstImportSlice = 500'000;

/// Whether it belongs to the topology, and not to one connection or to every vhost.
bool is_exported(broker::Kind kind, const broker::Declaration& declaration) {
  return kind == broker::Kind::queue ? declaration.exclusive_to == 0
                                     : broker::standard_exchange_type(declaration.name).empty() &&
                                           declaration.name != broker::kEventExchange;
}

Listing exported_vhosts(const Call& call) {
  return in_vhosts<Item>(call, Reach::seen, [](const broker::Vhost& vhost, const auto& visit) {
    visit({vhost.name(), [&] { return copy_of(to_json(vhost.name(), vhost.info())); }});
    return false;
  });
}

std::optional<Item> exported_holder(const broker::Holder& holder) {
  if (!is_exported(holder.kind(), holder.declaration())) return std::nullopt;
  return Item{holder.name(), [&holder] {
                auto render = [kind = holder.kind(), vhost = holder.vhost().name(),
                               declaration = holder.declaration()] {
                  return to_json(kind, vhost, declaration);
                };
                return ItemCopy{
                    sizeof(render) + holder.name().size() + holder.declaration().arguments.size(),
                    std::move(render)};
              }};
}

std::optional<Item> exported_binding(const broker::Binding& binding) {
  if (binding.source->is_default() || binding.destination->declaration().exclusive_to != 0) {
    return std::nullopt;
  }
  return Item{"", [&binding] {
                BindingCopy copy = copy_of(binding);
                const std::size_t bytes = copy.bytes();
                return ItemCopy{bytes, [copy = std::move(copy)] { return to_json(copy); }};
              }};
}

http::Response export_definitions(const Call& call) {
  const bool whole = call.variable("vhost") == nullptr;
  json::object file{{"rabbit_version", session::kRabbitMqVersion},
                    {"rabbitmq_version", session::kRabbitMqVersion},
                    {"product_name", "Waybill"},
                    {"product_version", version()},
                    {"rabbitmq_definition_format", whole ? "cluster" : "single_virtual_host"}};
  std::vector<WrittenMember> sections;
  const auto add = [&](std::string_view name, Listing listing) {
    sections.push_back({name, whole_list(call, std::move(listing), whole ? "" : "vhost")});
  };
  if (whole) {
    add("global_parameters", global_parameter_listing(call, false));
    add("vhosts", exported_vhosts(call));
    add("users", user_listing(call, false));
    add("permissions", permission_listing(call));
    add("topic_permissions", topic_permission_listing(call));
  }
  add("parameters", parameter_listing(call));
  add("policies", policy_listing(call));
  add("queues", listing_of(holders_of(call, Reach::seen, broker::Kind::queue), exported_holder));
  add("exchanges",
      listing_of(holders_of(call, Reach::seen, broker::Kind::exchange), exported_holder));
  add("bindings", listing_of(bindings_of(call), exported_binding));
  return written_response(json_object(file, std::move(sections)));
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
  const DefinitionsFile file = read_definitions(
      upload.file, vhost != nullptr ? std::optional(*vhost) : std::nullopt, &call.memory);
  std::shared_ptr<const void> its_turn;
  std::optional<Import> import;
  bool fails = false;
  bool has_room = false;
  const Core::Step step = [&] {
    if (import->check_next()) return true;
    fails = !upload.partial && !import->fits_whole();
    // Asked once for the whole import, which must not run out of memory halfway.
    if (!fails && !std::exchange(has_room, true)) {
      require_room(call, import->new_bytes(), "nothing was imported");
    }
    return !fails && !upload.dry_run && import->apply_next(call.user.identity());
  };
  call.core.change_in_slices([&] {
    std::optional<WorkMeter::Slice> first;
    if (!import) {
      // Otherwise one import could get in the way of what another has checked and is still to
      // apply.
      its_turn = call.core.try_begin_import();
      if (!its_turn) return broker::Progress::waiting;
      call.require_vhost_in_path();
      import.emplace(call.broker(), file, Import::Existing::update);
      first.emplace(call.broker().meter(), kFirstImportSlice);
    }
    const broker::Progress progress = call.core.take_steps(step);
    if (progress == broker::Progress::done) its_turn.reset();
    return progress;
  });
  const Omissions omissions = import->omissions();
  if (!upload.partial && import->was_overtaken()) {
    throw Refusal(
        409, "conflict",
        printable(fmt::format("others changed the broker during the import, which took all but: {}",
                              fmt::join(omissions.unsupported, "; "))));
  }
  http::Response response = import_report(omissions, fails);
  response.changed_nothing = fails || upload.dry_run;
  return response;
}

}  // namespace

Endpoints definition_endpoints() {
  using enum Role;
  return {
      {"GET", "definitions", administrator, export_definitions},
      {"POST", "definitions", administrator, import_definitions},
      {"GET", "definitions/{vhost}", administrator, export_definitions},
      {"POST", "definitions/{vhost}", administrator, import_definitions},
  };
}

}  // namespace waybill::admin
