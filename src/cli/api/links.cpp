// waybill shovel, and waybill federation.

#include <boost/json/serialize.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <memory>

#include "base/text.h"
#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/values.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

struct LinkChange {
  std::string name;
  std::vector<std::string> keys;
  /// They have variables too, which keep a password off the command line.
  std::string source_uri;
  std::string target_uri;
  std::string pattern;
  std::string apply_to = "exchanges";
};

/// Unlike `parse_assignments`, it takes a name such as 2024 for a name, and quotes no word.
json::object link_keys(const std::vector<std::string>& words) {
  json::object keys;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const std::string key = word.substr(0, equals);
    if (equals == std::string::npos || key.find(':') != std::string::npos) {
      throw Failure(kExitUsage, "each key must have the form KEY=VALUE, such as uri=amqp://host");
    }
    const bool is_name =
        key.ends_with("queue") || key.ends_with("exchange") || key.ends_with("-key");
    keys[key] = is_name ? json::value(word.substr(equals + 1)) : parse_assignments({word}).at(key);
  }
  return keys;
}

void put_link(const Api& api, const std::string& component, const std::string& name,
              const json::object& value) {
  api.request({.method = "PUT",
               .path = {"parameters", component, api.vhost(), name},
               .body = serialize(json::object{{"value", value}})});
}

int delete_link(const Api& api, const std::string& component, std::string_view noun,
                const std::string& name) {
  api.request({.method = "DELETE",
               .path = {"parameters", component, api.vhost(), name},
               .if_missing = fmt::format("no {} '{}' in vhost '{}'", noun, name, api.vhost())});
  api.report({{"deleted", name}}, fmt::format("Deleted the {} '{}'.", noun, name));
  return kExitOk;
}

int set_shovel(const Api& api, const LinkChange& change) {
  json::object value = link_keys(change.keys);
  const std::string here =
      "amqp:///" + boost::urls::encode(api.vhost(), boost::urls::unreserved_chars);
  value.emplace("src-uri", change.source_uri.empty() ? here : change.source_uri);
  value.emplace("dest-uri", change.target_uri.empty() ? here : change.target_uri);
  put_link(api, "shovel", change.name, value);
  api.report({{"name", change.name}, {"vhost", api.vhost()}},
             fmt::format("Set the shovel '{}'. 'waybill shovel list' shows whether it runs.",
                         change.name));
  return kExitOk;
}

int list_shovels(const Api& api) {
  json::array shovels = api.request({.path = api.list_path("shovels")}).as_array();
  for (json::value& shovel : shovels) {
    if (api.as_json) break;
    for (const auto& [column, side] : {std::pair("from", "src"), std::pair("to", "dest")}) {
      std::string text = text_at(shovel, fmt::format("{}_uri", side));
      for (const char* kind : {"queue", "exchange"}) {
        const std::string member = fmt::format("{}_{}", side, kind);
        if (shovel.as_object().contains(member)) text += ' ' + text_at(shovel, member);
      }
      shovel.as_object()[column] = text;
    }
  }
  print_records(shovels, {"vhost", "name", "state", "from", "to", "forwarded", "reason"},
                api.as_json);
  return kExitOk;
}

std::string policy_of_upstream(const std::string& name) { return "federation-" + name; }

int set_upstream(const Api& api, const LinkChange& change) {
  json::object value = link_keys(change.keys);
  if (!change.source_uri.empty()) value.emplace("uri", change.source_uri);
  put_link(api, "federation-upstream", change.name, value);
  json::object done{{"name", change.name}, {"vhost", api.vhost()}};
  if (change.pattern.empty()) {
    api.report(done, fmt::format("Set the upstream '{0}'. It serves what has a policy with "
                                 "federation-upstream={0}.",
                                 change.name));
    return kExitOk;
  }
  const std::string policy = policy_of_upstream(change.name);
  const json::object body{{"pattern", change.pattern},
                          {"apply-to", change.apply_to},
                          {"definition", json::object{{"federation-upstream", change.name}}}};
  api.request(
      {.method = "PUT", .path = {"policies", api.vhost(), policy}, .body = serialize(body)});
  done["policy"] = policy;
  api.report(done, fmt::format("Set the upstream '{}', and the policy '{}'.", change.name, policy));
  return kExitOk;
}

/// One row for each link, and one for each upstream that has none.
int list_federation(const Api& api) {
  json::array rows = api.request({.path = api.list_path("federation-links")}).as_array();
  std::vector<std::string> path = api.list_path("federation-upstream");
  path.insert(path.begin(), "parameters");
  json::value upstreams = json::array();
  try {
    upstreams = api.request({.path = path});
  } catch (const Failure& failure) {
    // Only one who may set them may see them.
    if (failure.status() != kExitRefused) throw;
  }
  for (const json::value& upstream : upstreams.as_array()) {
    const auto is_its_link = [&](const json::value& link) {
      return link.at("vhost") == upstream.at("vhost") && link.at("upstream") == upstream.at("name");
    };
    if (std::ranges::any_of(rows, is_its_link)) continue;
    rows.push_back(json::object{
        {"vhost", upstream.at("vhost")}, {"upstream", upstream.at("name")}, {"status", "unused"}});
  }
  print_records(rows,
                {"vhost", "upstream", "exchange", "queue", "status", "uri", "forwarded", "error"},
                api.as_json);
  return kExitOk;
}

Option uri_option(std::string name, std::string* uri, std::string help) {
  return {std::move(name), uri, std::move(help), "URI", false, true};
}

}  // namespace

Command shovel_command() {
  auto change = std::make_shared<LinkChange>();
  const Option name{"name", &change->name, "The shovel's name", "", true};
  const std::string example =
      "waybill shovel set orders src-queue=orders dest-uri=amqps://user:password@other "
      "dest-queue=orders";
  return {.name = "shovel",
          .summary = "List, set or delete shovels, which move messages between brokers",
          .examples = {"waybill shovel list", example},
          .subcommands = {
              with_api({.name = "list",
                        .summary = "List shovels, and say why one does not run",
                        .examples = {"waybill shovel list"}},
                       list_shovels),
              with_api(
                  {.name = "set",
                   .summary = "Create or replace a shovel",
                   .details = "The keys are RabbitMQ's, such as src-queue, src-exchange, "
                              "dest-queue and dest-exchange. An end without a URI is this vhost.",
                   .examples = {example},
                   .positionals = {name, {"keys", &change->keys, "Each KEY=VALUE", "", true}},
                   .options = {uri_option("src-uri", &change->source_uri, "The source's broker"),
                               uri_option("dest-uri", &change->target_uri, "The target's broker")}},
                  [change](const Api& api) { return set_shovel(api, *change); }),
              with_api({.name = "delete",
                        .summary = "Delete a shovel",
                        .examples = {"waybill shovel delete orders"},
                        .positionals = {name}},
                       [change](const Api& api) {
                         return delete_link(api, "shovel", "shovel", change->name);
                       }),
          }};
}

Command federation_command() {
  auto change = std::make_shared<LinkChange>();
  const Option name{"name", &change->name, "The upstream's name", "", true};
  const std::string example =
      "waybill federation set east uri=amqps://user:password@east --pattern '^events$'";
  return {
      .name = "federation",
      .summary = "List, set or delete the upstreams of federated exchanges and queues",
      .examples = {"waybill federation list", example},
      .subcommands = {
          with_api({.name = "list",
                    .summary = "List upstreams with their links, and say why one does not run",
                    .examples = {"waybill federation list"}},
                   list_federation),
          with_api(
              {.name = "set",
               .summary = "Create or replace an upstream",
               .details = "The keys are RabbitMQ's, such as uri, max-hops and expires. "
                          "Only one policy applies to an exchange or queue, so give one that "
                          "has a policy the key federation-upstream there, without --pattern.",
               .examples = {example},
               .positionals = {name, {"keys", &change->keys, "Each KEY=VALUE"}},
               .options = {uri_option("upstream-uri", &change->source_uri, "The key uri"),
                           {"pattern", &change->pattern,
                            "Also sets the policy federation-NAME for these names", "REGEX"},
                           {"apply-to", choice(&change->apply_to, {"exchanges", "queues", "all"}),
                            "What that policy covers"}}},
              [change](const Api& api) { return set_upstream(api, *change); }),
          with_api({.name = "delete",
                    .summary = "Delete an upstream, which ends its links",
                    .examples = {"waybill federation delete east"},
                    .positionals = {name}},
                   [change](const Api& api) {
                     return delete_link(api, "federation-upstream", "upstream", change->name);
                   }),
      }};
}

}  // namespace waybill::cli
