#include <boost/json/serialize.hpp>
#include <memory>

#include "base/text.h"
#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/private_file.h"
#include "cli/api/terminal.h"
#include "cli/framework/output.h"

namespace waybill::cli {
namespace {

int export_to(const Api& api, const std::string& path) {
  const json::value definitions = api.request({.path = api.list_path("definitions")});
  if (path == "-") {
    print_json(definitions);
    return exit_ok;
  }
  PrivateFile file(path);
  file.write(serialize(definitions) + "\n");
  file.finish();
  api.report({{"file", path}}, fmt::format("Wrote {}.", path));
  return exit_ok;
}

int import_from(const Api& api, const std::string& path) {
  const json::value answer =
      api.request({"POST", api.list_path("definitions"), {}, read_input(path)});
  const json::array lacking =
      answer.is_null() ? json::array() : answer.at("unsupported").as_array();
  api.report(json::object{{"unsupported", lacking}},
             lacking.empty() ? "Imported everything." : "Imported everything but:");
  if (!api.as_json) {
    for (const json::value& line : lacking) {
      fmt::print("  {}\n", printable(line.as_string()));
    }
  }
  return exit_ok;
}

}  // namespace

Command definitions_command() {
  auto target = std::make_shared<std::string>("-");
  auto source = std::make_shared<std::string>();
  const std::string export_example = "waybill definitions export definitions.json";
  const std::string import_example = "waybill definitions import from-rabbitmq.json";
  return {.name = "definitions",
          .summary = "Export or import users, vhosts, policies and topology",
          .examples = {export_example, import_example},
          .subcommands = {
              with_api({.name = "export",
                        .summary = "Write the definitions as JSON, password hashes included",
                        .examples = {export_example},
                        .positionals = {{"file", target.get(), "Where to; - is standard output"}}},
                       [target](const Api& api) { return export_to(api, *target); }),
              with_api({.name = "import",
                        .summary = "Add the definitions in a file from Waybill or RabbitMQ",
                        .details = "A bad file changes nothing. What Waybill lacks is listed.",
                        .examples = {import_example},
                        .positionals = {{"file", source.get(), "- is standard input", "", true}}},
                       [source](const Api& api) { return import_from(api, *source); }),
          }};
}

}  // namespace waybill::cli
