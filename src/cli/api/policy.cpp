#include <boost/json/serialize.hpp>
#include <memory>

#include "base/text.h"
#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/policy_effects.h"
#include "cli/api/values.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

struct PolicyChange {
  std::string name;
  std::string pattern;
  std::vector<std::string> keys;
  std::string apply_to = "all";
  int priority = 0;
  bool of_operator = false;

  [[nodiscard]] std::string list() const { return of_operator ? "operator-policies" : "policies"; }
  [[nodiscard]] std::string label() const {
    return fmt::format("{}policy '{}'", of_operator ? "operator " : "", name);
  }
};

int list_policies(const Api& api, const PolicyChange& policy) {
  print_records(api.request({.path = api.list_path(policy.list())}).as_array(),
                {"vhost", "name", "pattern", "apply-to", "priority", "definition"}, api.as_json);
  return kExitOk;
}

int set_policy(const Api& api, const PolicyChange& policy) {
  json::object body{{"pattern", policy.pattern},
                    {"definition", parse_assignments(policy.keys)},
                    {"apply-to", policy.apply_to},
                    {"priority", policy.priority}};
  Call call{
      "PUT", {policy.list(), api.vhost(), policy.name}, {{"dry_run", "true"}}, serialize(body)};
  const json::value preview = api.request(call);
  call.query.clear();
  api.request(call);
  // RabbitMQ has no preview.
  if (preview.is_object()) {
    body["effects"] = preview;
  }
  api.report(body, fmt::format("Set the {}.", policy.label()));
  if (preview.is_object() && !api.as_json) {
    for (const std::string& line : describe_effects(policy.name, preview)) {
      fmt::print("{}\n", printable(line));
    }
  }
  return kExitOk;
}

int delete_policy(const Api& api, const PolicyChange& policy) {
  api.request({.method = "DELETE",
               .path = {policy.list(), api.vhost(), policy.name},
               .if_missing = fmt::format("no {} in vhost '{}'", policy.label(), api.vhost())});
  api.report({{"deleted", policy.name}}, fmt::format("Deleted the {}.", policy.label()));
  return kExitOk;
}

}  // namespace

Command policy_command() {
  auto policy = std::make_shared<PolicyChange>();
  const Option name{"name", &policy->name, "The policy's name", "", true};
  const Option of_operator{"operator", &policy->of_operator,
                           "Operator policies, which cap limits and overrule Waybill's own keys"};
  const std::string example = "waybill policy set retries '^mail' retry-schedule=10s,1m,1h";
  const Binding kinds = choice(&policy->apply_to, {"all", "queues", "exchanges", "classic_queues",
                                                   "quorum_queues", "streams"});
  return {
      .name = "policy",
      .summary = "List, set or delete policies",
      .examples = {"waybill policy list", example},
      .subcommands = {
          with_api({.name = "list",
                    .summary = "List policies",
                    .examples = {"waybill policy list"},
                    .options = {of_operator}},
                   [policy](const Api& api) { return list_policies(api, *policy); }),
          with_api({.name = "set",
                    .summary = "Create or replace a policy",
                    .details = "A key is the name of a queue argument without its x-. Only one "
                               "policy applies to a queue, so this says where it takes over "
                               "from another, and where another wins.",
                    .examples = {example, "waybill policy set --operator cap . max-length=1000000"},
                    .positionals = {name,
                                    {"pattern", &policy->pattern,
                                     "A regular expression for the names it covers", "", true},
                                    {"keys", &policy->keys, "Each KEY=VALUE", "", true}},
                    .options = {{"apply-to", kinds, "What it covers"},
                                {"priority", integer(&policy->priority, INT32_MIN),
                                 "Of the policies that match, only the highest applies"},
                                of_operator}},
                   [policy](const Api& api) { return set_policy(api, *policy); }),
          with_api({.name = "delete",
                    .summary = "Delete a policy",
                    .examples = {"waybill policy delete retries"},
                    .positionals = {name},
                    .options = {of_operator}},
                   [policy](const Api& api) { return delete_policy(api, *policy); }),
      }};
}

}  // namespace waybill::cli
