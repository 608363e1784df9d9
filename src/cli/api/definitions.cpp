#include <algorithm>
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
    return kExitOk;
  }
  PrivateFile file(path);
  file.write(serialize(definitions) + "\n");
  file.finish();
  api.report({{"file", path}}, fmt::format("Wrote {}.", path));
  return kExitOk;
}

struct Importing {
  std::string path;
  bool partial = false;
  bool dry_run = false;
};

/// RabbitMQ would ignore the parameter, and import.
void require_dry_runs(const Api& api) {
  const json::value flags = api.request({.path = {"feature-flags"}});
  if (!flags.is_array() || std::ranges::none_of(flags.get_array(), [](const json::value& flag) {
        return text_at(flag, "name") == "definitions_dry_run";
      })) {
    throw Failure(kExitFailed, "this broker has no dry run, and would really import the file");
  }
}

void print_omissions(const Api& api, const json::value& answer, std::string_view heading) {
  const json::value& unsupported = answer.at("unsupported");
  const json::value& skipped =
      answer.as_object().contains("skipped") ? answer.at("skipped") : json::value(json::array());
  api.report({{"unsupported", unsupported}, {"skipped", skipped}}, heading);
  if (api.as_json) {
    return;
  }
  for (const json::value& line : unsupported.as_array()) {
    fmt::print("  {}\n", printable(line.as_string()));
  }
  for (const json::value& line : skipped.as_array()) {
    fmt::print("Skipped: {}\n", printable(line.as_string()));
  }
}

int import_from(const Api& api, const Importing& job) {
  Call call{"POST", api.list_path("definitions"), {}, read_input(job.path)};
  if (job.partial) {
    call.query.emplace_back("partial", "true");
  }
  if (job.dry_run) {
    require_dry_runs(api);
    call.query.emplace_back("dry_run", "true");
  }
  call.on_refusal = [&](const json::value& answer) {
    if (answer.as_object().contains("unsupported")) {
      print_omissions(api, answer, "These cannot be imported:");
      throw Failure(kExitFailed, "nothing was imported; --partial takes the rest");
    }
  };
  json::value answer = api.request(call);
  if (answer.is_null()) {
    answer = json::object{{"unsupported", json::array()}};
  }
  print_omissions(api, answer,
                  fmt::format("{} everything{}", job.dry_run ? "Would import" : "Imported",
                              answer.at("unsupported").as_array().empty() ? "." : " but:"));
  return kExitOk;
}

}  // namespace

Command definitions_command() {
  auto target = std::make_shared<std::string>("-");
  auto job = std::make_shared<Importing>();
  const std::string export_example = "waybill definitions export definitions.json";
  const std::string import_example = "waybill definitions import from-rabbitmq.json";
  return {
      .name = "definitions",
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
                    .details = "A file that cannot be honoured whole changes nothing, and each "
                               "item in the way is named.",
                    .examples = {import_example, import_example + " --partial --dry-run"},
                    .positionals = {{"file", &job->path, "- is standard input", "", true}},
                    .options = {{"partial", &job->partial, "Take what can be, and list the rest"},
                                {"dry-run", &job->dry_run, "Only report; change nothing"}}},
                   [job](const Api& api) { return import_from(api, *job); }),
      }};
}

}  // namespace waybill::cli
