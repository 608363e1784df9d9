#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <memory>

#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/terminal.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

/// In place of a component, it stands for the global parameters.
constexpr std::string_view kGlobalWord = "global";

struct ParameterChange {
  std::string component;
  std::string name;
  std::string value;

  [[nodiscard]] bool is_global() const { return component == kGlobalWord; }
  [[nodiscard]] std::string label() const {
    return fmt::format("{} parameter '{}'", component, name);
  }
  [[nodiscard]] std::vector<std::string> path(const Api& api) const {
    if (is_global()) return {"global-parameters", name};
    return {"parameters", component, api.vhost(), name};
  }
};

int list_parameters(const Api& api, const ParameterChange& parameter) {
  if (parameter.is_global()) {
    print_records(api.request({.path = {"global-parameters"}}).as_array(), {"name", "value"},
                  api.as_json);
    return kExitOk;
  }
  std::vector<std::string> path{"parameters"};
  if (!parameter.component.empty()) path.push_back(parameter.component);
  json::array rows;
  for (const json::value all = api.request({.path = path});
       const json::value& row : all.as_array()) {
    if (!api.chosen_vhost || text_at(row, "vhost") == api.vhost()) rows.push_back(row);
  }
  print_records(rows, {"vhost", "component", "name", "value"}, api.as_json);
  return kExitOk;
}

int set_parameter(const Api& api, const ParameterChange& parameter) {
  json::error_code error;
  const json::value value =
      json::parse(parameter.value == "-" ? read_input("-") : parameter.value, error);
  if (error) {
    throw Failure(kExitUsage, fmt::format("the value is not JSON ({}); write text as '\"text\"'",
                                          error.message()));
  }
  api.request({.method = "PUT",
               .path = parameter.path(api),
               .body = serialize(json::object{{"value", value}}),
               .if_missing = fmt::format("no vhost '{}'", api.vhost())});
  api.report({{"set", parameter.name}}, fmt::format("Set the {}.", parameter.label()));
  return kExitOk;
}

int delete_parameter(const Api& api, const ParameterChange& parameter) {
  api.request(
      {.method = "DELETE", .path = parameter.path(api), .if_missing = "no " + parameter.label()});
  api.report({{"deleted", parameter.name}}, fmt::format("Deleted the {}.", parameter.label()));
  return kExitOk;
}

}  // namespace

Command parameter_command() {
  auto parameter = std::make_shared<ParameterChange>();
  const std::string about = "Such as shovel or federation-upstream-set; or else global";
  const Option component{"component", &parameter->component, about, "", true};
  const Option name{"name", &parameter->name, "The parameter's name", "", true};
  const std::string example = "waybill parameter set global cluster_name '\"east\"'";
  return {
      .name = "parameter",
      .summary = "List, set or delete runtime parameters",
      .examples = {"waybill parameter list", example},
      .subcommands = {
          with_api({.name = "list",
                    .summary = "List parameters, with any passwords that they hold",
                    .examples = {"waybill parameter list", "waybill parameter list global"},
                    .positionals = {{"component", &parameter->component, about}}},
                   [parameter](const Api& api) { return list_parameters(api, *parameter); }),
          with_api({.name = "set",
                    .summary = "Create or replace a parameter",
                    .examples = {example, "waybill parameter set shovel orders - < shovel.json"},
                    .positionals = {component,
                                    name,
                                    {"value", &parameter->value,
                                     "JSON, or - to read it from standard input", "", true}}},
                   [parameter](const Api& api) { return set_parameter(api, *parameter); }),
          with_api({.name = "delete",
                    .summary = "Delete a parameter",
                    .examples = {"waybill parameter delete global cluster_name"},
                    .positionals = {component, name}},
                   [parameter](const Api& api) { return delete_parameter(api, *parameter); }),
      }};
}

}  // namespace waybill::cli
