#include <algorithm>
#include <memory>
#include <set>
#include <thread>

#include "admin/encoding.h"
#include "cli/api/api.h"
#include "cli/commands.h"
#include "cli/framework/signals.h"
#include "cli/migrate_report.h"
#include "cli/migration.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

constexpr int kApiPortOffset = 10'000;

/// RabbitMQ samples quorum queues and streams every five seconds, and a busy one later.
constexpr std::chrono::seconds kSamplingWait{6};
constexpr std::chrono::seconds kSamplingTimeout{20};

struct MigrateArguments {
  std::string from;
  std::string to;
  std::string from_api;
  std::vector<std::string> queues;
  std::uint16_t window = 256;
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

/// One run of the command: what to move, and what is left after that.
class MigrateRun {
 public:
  explicit MigrateRun(const MigrateArguments& arguments)
      : as_json_(arguments.json),
        named_(arguments.queues.begin(), arguments.queues.end()),
        api_(source_api(arguments)),
        migration_(arguments.from, arguments.to, arguments.window, stop_) {}

  int run() {
    const auto api_has = [this](const std::string& queue) {
      const std::vector<Holding> holdings = look();
      return std::ranges::count(holdings, queue, &Holding::name) > 0;
    };
    if (!migration_.is_source(api_has)) {
      return fail("the HTTP API is another broker's; give the source's as --from-api");
    }
    for (const Holding& queue : queues_to_move()) {
      carried_[queue.name] = migration_.move(queue);
    }
    return conclude(remains());
  }

 private:
  std::vector<Holding> look() const {
    try {
      return survey(api_);
    } catch (const Failure& failure) {
      throw std::runtime_error(fmt::format(
          "cannot see what the source holds; is --from-api its HTTP API? {}", failure.what()));
    }
  }

  [[nodiscard]] bool is_chosen(const Holding& holding) const {
    return !holding.is_exchange && (named_.empty() || named_.contains(holding.name));
  }

  std::vector<Holding> queues_to_move() {
    std::vector<Holding> queues = look();
    std::erase_if(queues, [&](const Holding& one) { return !is_chosen(one); });
    for (const std::string& name : named_) {
      if (std::ranges::count(queues, name, &Holding::name) == 0) {
        throw std::runtime_error(fmt::format("the source has no queue '{}'", name));
      }
    }
    std::erase_if(queues, [&](const Holding& queue) { return !can_move(queue); });
    return queues;
  }

  /// Throws if the target lacks a queue that an import would have made.
  bool can_move(const Holding& queue) {
    if (!queue.stays_because.empty()) {
      return false;
    }
    carried_[queue.name] = {};
    if ((queue.counted && !queue.lags && queue.ready == 0) ||
        migration_.ready_in_source(queue.name).value_or(0) == 0) {
      return false;
    }
    const bool in_target = migration_.target_has(queue.name);
    if (!in_target && !amqp::is_server_named(queue.name)) {
      throw std::runtime_error(
          fmt::format("the target has no queue '{}'; import the definitions first", queue.name));
    }
    return in_target;
  }

  /// Waits for samples that were taken after the last move.
  std::vector<Holding> remains() {
    const client::Time moved_at = client::Clock::now();
    std::vector<Holding> holdings = look();
    bool settled = std::ranges::none_of(holdings, &Holding::lags);
    for (client::Time next = moved_at + kSamplingWait;
         !settled && !stop_.stop_requested() && next < moved_at + kSamplingTimeout;
         next = client::Clock::now() + std::chrono::seconds(1)) {
      std::this_thread::sleep_until(next);
      holdings = look();
      settled = true;
      for (Holding& holding : holdings) {
        settled &= !holding.lags || check_sample(holding);
      }
    }
    return holdings;
  }

  /// Corrects it by AMQP's count, which is current. False if it was out of date.
  bool check_sample(Holding& queue) {
    // Asking would put off the `x-expires` of a queue whose messages stay.
    if (queue.is_stream || (queue.ready > 0 && !carried_.contains(queue.name))) {
      return queue.counted;
    }
    const std::uint64_t sampled = queue.ready;
    const std::uint64_t ready = migration_.ready_in_source(queue.name).value_or(0);
    queue.ready = std::max(sampled, ready);
    return queue.counted && ready == sampled;
  }

  int conclude(const std::vector<Holding>& holdings) const {
    print_migration(holdings, carried_, as_json_);
    if (std::ranges::any_of(holdings, &Holding::scheduled) && has_recurring_messages(api_)) {
      print_error(
          "recurring messages are not carried: publish them at the target, and cancel them at the "
          "source");
    }
    if (!migration_.failure().empty()) {
      return fail("stopped at a message that the target did not confirm: {}", migration_.failure());
    }
    if (stop_.stop_requested()) {
      return fail("interrupted; run it again to move the rest");
    }
    return std::ranges::all_of(holdings, &Holding::surely_empty)
               ? kExitOk
               : fail("the source still holds messages; keep it running, and run this again");
  }

  const bool as_json_;
  const std::set<std::string> named_;
  const std::stop_token stop_ = stop_on_signals();
  const Api api_;
  Migration migration_;
  CarriedByQueue carried_;
};

}  // namespace

std::vector<Command> migrate_commands() {
  auto arguments = std::make_shared<MigrateArguments>();
  return {
      {.name = "migrate",
       .summary = "Move queued messages from one broker to another",
       .details = "Each message is removed from the source only once the target has confirmed it. "
                  "The target must already have the queues. It is safe to interrupt and run again. "
                  "It exits with 0 only if the source's vhost holds nothing more, in any state.",
       .examples = {"waybill migrate --from amqp://admin:secret@old --to amqp://admin:secret@new"},
       .positionals = {{"queue", &arguments->queues, "Only these queues; by default, all"}},
       .options =
           {{"from", &arguments->from, "The source and its vhost; also WAYBILL_FROM", "URL", true,
             true},
            {"to", &arguments->to, "The target and its vhost; also WAYBILL_TO", "URL", true, true},
            {"from-api", &arguments->from_api,
             "The source's HTTP API; by default, its AMQP port plus 10000", "URL", false, true},
            {"window", integer(&arguments->window, 1), "The most messages under way at once"},
            {"json", &arguments->json, "Print JSON"}},
       .run = [arguments] { return MigrateRun(*arguments).run(); }}};
}

}  // namespace waybill::cli
