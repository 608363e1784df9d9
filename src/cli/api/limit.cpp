#include <boost/json/serialize.hpp>
#include <memory>

#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

struct LimitChange {
  std::string name;
  std::int64_t value = 0;
  std::string user;

  [[nodiscard]] std::string owner(const Api& api) const {
    return user.empty() ? fmt::format("vhost '{}'", api.vhost()) : fmt::format("user '{}'", user);
  }
  [[nodiscard]] Call call(const Api& api, std::string method, std::string body = "") const {
    if (!user.empty() && api.chosen_vhost) {
      throw Failure(kExitUsage, "a user's limits hold over all vhosts, so leave --vhost out");
    }
    return {.method = std::move(method),
            .path = user.empty() ? std::vector<std::string>{"vhost-limits", api.vhost(), name}
                                 : std::vector<std::string>{"user-limits", user, name},
            .body = std::move(body),
            .if_missing = "no " + owner(api)};
  }
};

int list_limits(const Api& api, const LimitChange& limit) {
  std::vector<std::vector<std::string>> paths;
  if (limit.user.empty() || api.chosen_vhost) paths.push_back(api.list_path("vhost-limits"));
  if (!limit.user.empty()) paths.push_back({"user-limits", limit.user});
  if (limit.user.empty() && !api.chosen_vhost) paths.push_back({"user-limits"});
  json::array rows;
  for (const auto& path : paths) {
    for (const json::value all = api.request({.path = path});
         const json::value& owner : all.as_array()) {
      for (const auto& [name, value] : owner.at("value").as_object()) {
        json::object& row = rows.emplace_back(owner).as_object();
        row["limit"] = name;
        row["value"] = value;
      }
    }
  }
  print_records(rows, {"vhost", "user", "limit", "value"}, api.as_json);
  return kExitOk;
}

int set_limit(const Api& api, const LimitChange& limit) {
  api.request(limit.call(api, "PUT", serialize(json::object{{"value", limit.value}})));
  api.report({{"limit", limit.name}, {"value", limit.value}},
             fmt::format("Set {} of {} to {}.", limit.name, limit.owner(api), limit.value));
  return kExitOk;
}

int delete_limit(const Api& api, const LimitChange& limit) {
  api.request(limit.call(api, "DELETE"));
  api.report({{"deleted", limit.name}},
             fmt::format("The {} has no {} now.", limit.owner(api), limit.name));
  return kExitOk;
}

}  // namespace

Command limit_command() {
  auto limit = std::make_shared<LimitChange>();
  const Option name{"limit", &limit->name,
                    "max-connections; or max-queues of a vhost, or max-channels of a user", "",
                    true};
  const Option user{"user", &limit->user, "A user's limits, and not a vhost's", "NAME"};
  const std::string example = "waybill limit set max-queues 1000 --vhost shop";
  return {.name = "limit",
          .summary = "List, set or delete the limits of vhosts and users",
          .examples = {"waybill limit list", example},
          .subcommands = {
              with_api({.name = "list",
                        .summary = "List limits",
                        .examples = {"waybill limit list"},
                        .options = {user}},
                       [limit](const Api& api) { return list_limits(api, *limit); }),
              with_api({.name = "set",
                        .summary = "Set a limit",
                        .details = "What is over a new limit stays, and only more is refused.",
                        .examples = {example, "waybill limit set max-channels 200 --user app"},
                        .positionals = {name,
                                        {"value", integer(&limit->value, -1),
                                         "How many are allowed; -1 for any number", "", true}},
                        .options = {user}},
                       [limit](const Api& api) { return set_limit(api, *limit); }),
              with_api({.name = "delete",
                        .summary = "Delete a limit",
                        .examples = {"waybill limit delete max-queues --vhost shop"},
                        .positionals = {name},
                        .options = {user}},
                       [limit](const Api& api) { return delete_limit(api, *limit); }),
          }};
}

}  // namespace waybill::cli
