#include <boost/json/serialize.hpp>
#include <memory>

#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/terminal.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

struct UserChange {
  std::string name;
  std::vector<std::string> tags;
  std::string configure = ".*";
  std::string write = ".*";
  std::string read = ".*";

  [[nodiscard]] Call call(std::string method, const json::object& body = {}) const {
    return {.method = std::move(method),
            .path = {"users", name},
            .body = body.empty() ? "" : serialize(body),
            .if_missing = fmt::format("no user '{}'", name)};
  }
  [[nodiscard]] json::array tag_list() const { return json::array(tags.begin(), tags.end()); }
};

std::string new_password() {
  std::string password = read_password();
  if (password.empty()) {
    throw Failure(kExitUsage, "no password was given on standard input");
  }
  return password;
}

std::string add_user(const Api& api, const UserChange& user) {
  for (const json::value users = api.request({.path = {"users"}});
       const json::value& other : users.as_array()) {
    if (text_at(other, "name") == user.name) {
      throw Failure(kExitFailed, fmt::format("the user '{}' already exists", user.name));
    }
  }
  api.request(user.call("PUT", {{"password", new_password()}, {"tags", user.tag_list()}}));
  return "Added";
}

std::string change_password(const Api& api, const UserChange& user) {
  const json::value before = api.request(user.call("GET"));
  api.request(user.call("PUT", {{"password", new_password()}, {"tags", before.at("tags")}}));
  return "Changed the password of";
}

std::string change_tags(const Api& api, const UserChange& user) {
  api.request(user.call("GET"));
  api.request(user.call("PUT", {{"tags", user.tag_list()}}));
  return "Set the tags of";
}

std::string delete_user(const Api& api, const UserChange& user) {
  api.request(user.call("DELETE"));
  return "Deleted";
}

std::string grant_vhost(const Api& api, const UserChange& user) {
  const json::object body{
      {"configure", user.configure}, {"write", user.write}, {"read", user.read}};
  api.request({"PUT", {"permissions", api.vhost(), user.name}, {}, serialize(body)});
  return fmt::format("Granted vhost '{}' to", api.vhost());
}

std::string revoke_vhost(const Api& api, const UserChange& user) {
  api.request({.method = "DELETE",
               .path = {"permissions", api.vhost(), user.name},
               .if_missing = fmt::format("'{}' has no rights in '{}'", user.name, api.vhost())});
  return fmt::format("Took vhost '{}' from", api.vhost());
}

Command user_listing(const std::string& name, std::string summary, const std::string& list,
                     const std::vector<std::string>& columns) {
  return with_api(
      {.name = name, .summary = std::move(summary), .examples = {"waybill user " + name}},
      [list, columns](const Api& api) {
        json::array records = api.request({.path = {list}}).as_array();
        for (json::value& record : records) {
          record.as_object().erase("password_hash");
        }
        print_records(records, columns, api.as_json);
        return kExitOk;
      });
}

}  // namespace

Command user_command() {
  auto user = std::make_shared<UserChange>();
  const auto change = [user](Command command, std::string (*apply)(const Api&, const UserChange&)) {
    command.positionals.insert(command.positionals.begin(),
                               {"name", &user->name, "The user's name", "", true});
    return with_api(std::move(command), [user, apply](const Api& api) {
      const std::string done = apply(api, *user);
      api.report({{"name", user->name}}, fmt::format("{} '{}'.", done, user->name));
      return kExitOk;
    });
  };
  const std::string tags = "administrator, policymaker, monitoring or management";
  const std::string from_input = "The password is read from standard input.";
  return {.name = "user",
          .summary = "Manage users and their permissions",
          .examples = {"waybill user add shop", "waybill user grant shop --vhost /"},
          .subcommands = {
              user_listing("list", "List users", "users", {"name", "tags"}),
              user_listing("permissions", "List permissions", "permissions",
                           {"user", "vhost", "configure", "write", "read"}),
              change({.name = "add",
                      .summary = "Add a user",
                      .details = from_input,
                      .examples = {"waybill user add ops --tag administrator < password.txt"},
                      .options = {{"tag", &user->tags, tags}}},
                     add_user),
              change({.name = "password",
                      .summary = "Change a user's password",
                      .details = from_input,
                      .examples = {"waybill user password ops"}},
                     change_password),
              change({.name = "tags",
                      .summary = "Replace a user's tags",
                      .examples = {"waybill user tags ops monitoring policymaker"},
                      .positionals = {{"tags", &user->tags, tags}}},
                     change_tags),
              change({.name = "grant",
                      .summary = "Set a user's permissions in a vhost",
                      .details = "Each is a regular expression for names; '' allows nothing.",
                      .examples = {"waybill user grant shop --configure '' --read '^orders'"},
                      .options = {{"configure", &user->configure, "What it may declare and delete"},
                                  {"write", &user->write, "What it may publish to"},
                                  {"read", &user->read, "What it may consume from"}}},
                     grant_vhost),
              change({.name = "revoke",
                      .summary = "Shut a user out of a vhost",
                      .examples = {"waybill user revoke shop --vhost /"}},
                     revoke_vhost),
              change({.name = "delete",
                      .summary = "Delete a user",
                      .examples = {"waybill user delete guest"}},
                     delete_user),
          }};
}

}  // namespace waybill::cli
