#include <memory>

#include "admin/encoding.h"
#include "cli/commands.h"
#include "cli/migrate/plan.h"
#include "library/client/session.h"

namespace waybill::cli {
namespace {

constexpr int kApiPortOffset = 10'000;
/// A kill may repeat a window of messages that were consumed, and hardly any that were handed over.
constexpr std::uint16_t kWindowDefault = 256;
constexpr std::uint16_t kHandoverWindowDefault = 2048;

struct MigrateArguments {
  std::string from;
  std::string to;
  std::string from_api;
  std::vector<std::string> queues;
  std::uint16_t window = 0;
  bool follow = false;
  bool json = false;
};

/// AMQP tells neither which queues there are, nor their TTLs, nor what is not ready.
Api source_api(const MigrateArguments& arguments) {
  const amqp::Url source = client::parse_addresses(arguments.from, {})[0].url;
  Api api{.url = arguments.from_api, .chosen_vhost = source.vhost};
  if (api.url.empty()) {
    const HostPort address{source.host, static_cast<std::uint16_t>(source.port + kApiPortOffset)};
    if (address.port < source.port) {
      throw std::runtime_error("give the source's HTTP API as --from-api");
    }
    api.url = fmt::format("{}://{}:{}@{}", source.tls ? "https" : "http",
                          admin::percent_encoded(source.user),
                          admin::percent_encoded(source.password), to_string(address));
  }
  return api;
}

MigrationPlan plan_of(const MigrateArguments& arguments) {
  return {.from = arguments.from,
          .to = arguments.to,
          .source_api = source_api(arguments),
          .queues = {arguments.queues.begin(), arguments.queues.end()},
          .window = arguments.window > 0 ? arguments.window : kWindowDefault,
          .handover_window = arguments.window > 0 ? arguments.window : kHandoverWindowDefault,
          .follows = arguments.follow,
          .as_json = arguments.json};
}

}  // namespace

std::vector<Command> migrate_commands() {
  auto arguments = std::make_shared<MigrateArguments>();
  return {
      {.name = "migrate",
       .summary = "Move a vhost's messages, timers and streams from one broker to another",
       .details = "Each message is removed from the source only once the target has confirmed it. "
                  "The target must already have the queues. It is safe to interrupt and run again. "
                  "It exits with 0 only if the source's vhost holds nothing more, in any state.",
       .examples = {"waybill migrate --from amqp://admin:secret@old --to amqp://admin:secret@new"},
       .positionals = {{"queue", &arguments->queues, "Only these queues; by default, all"}},
       .options = {{"from", &arguments->from, "The source and its vhost; also WAYBILL_FROM", "URL",
                    true, true},
                   {"to", &arguments->to, "The target and its vhost; also WAYBILL_TO", "URL", true,
                    true},
                   {"from-api", &arguments->from_api,
                    "The source's HTTP API; by default, its AMQP port plus 10000", "URL", false,
                    true},
                   {"follow", &arguments->follow,
                    "Go on carrying what arrives, until the source is empty"},
                   {"window", integer(&arguments->window),
                    "The most messages under way at once; 0 is 256, or 2048 between Waybills"},
                   {"json", &arguments->json, "Print JSON"}},
       .run = [arguments] { return migrate(plan_of(*arguments)); }}};
}

}  // namespace waybill::cli
