#include <atomic>
#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <memory>

#include "admin/encoding.h"
#include "cli/api/api.h"
#include "cli/commands.h"
#include "cli/framework/output.h"
#include "cli/framework/signals.h"
#include "client/consume_channel.h"
#include "client/convert.h"
#include "client/header_names.h"
#include "client/publish_channel.h"
#include "client/session.h"

namespace waybill::cli {
namespace {

constexpr int api_port_offset = 10'000;
constexpr std::chrono::milliseconds migration_idle_check{250};

struct MigrateArguments {
  std::string from;
  std::string to;
  std::string from_api;
  std::vector<std::string> queues;
  std::uint16_t window = 256;
  bool json = false;
};

amqp::Url first_url(const std::string& urls) { return client::parse_addresses(urls, {})[0].url; }

/// AMQP cannot list queues, so the management API is asked.
std::vector<std::string> queues_to_migrate(const MigrateArguments& arguments) {
  const amqp::Url source = first_url(arguments.from);
  Api api{.url = arguments.from_api};
  if (api.url.empty()) {
    const HostPort address{source.host, static_cast<std::uint16_t>(source.port + api_port_offset)};
    if (address.port < source.port) {
      throw std::runtime_error("name the queues to move, or give --from-api");
    }
    api.url = fmt::format("{}://{}:{}@{}", source.tls ? "https" : "http",
                          admin::percent_encoded(source.user),
                          admin::percent_encoded(source.password), to_string(address));
  }
  std::vector<std::string> names;
  try {
    const json::value queues = api.request({.path = {"queues", source.vhost}});
    for (const json::value& queue : queues.as_array()) {
      if (text_at(queue, "exclusive") != "true" && text_at(queue, "type") != "stream") {
        names.push_back(text_at(queue, "name"));
      }
    }
  } catch (const Failure& failure) {
    throw std::runtime_error(fmt::format(
        "cannot list the source's queues, so name them or give --from-api: {}", failure.what()));
  }
  return names;
}

/// Moves messages in wire form, so that every property and header keeps its type.
class Migration {
 public:
  Migration(const MigrateArguments& arguments, std::stop_token stop)
      : source_(arguments.from, {.name = "waybill migrate"}),
        target_(arguments.to, {.name = "waybill migrate"}),
        target_user_(first_url(arguments.to).user),
        window_(arguments.window),
        stop_(std::move(stop)),
        publisher_(std::make_shared<client::PublishChannel>(target_, PublisherOptions{})) {
    target_.attach(publisher_);
  }

  std::uint32_t waiting_in(const std::string& queue) { return inspect(source_, queue).messages; }

  void require_in_target(const std::string& queue) {
    try {
      inspect(target_, queue);
    } catch (const Error& error) {
      const bool missing = error.code() == static_cast<int>(amqp::ReplyCode::not_found);
      throw Error(fmt::format("the target says: {}{}", error.what(),
                              missing ? "; import the definitions first" : ""));
    }
  }

  /// Moves what the queue holds now, and returns how many that were.
  std::uint64_t move(const std::string& queue) {
    const std::uint32_t count = waiting_in(queue);
    if (count == 0 || stop_.stop_requested() || failed_) {
      return 0;
    }
    // Through an exchange of its own, a message keeps the routing key that dead-lettering uses.
    const std::string exchange = "waybill.migrate." + unique_id();
    ask(target_, client::declaration_of(Exchange{exchange, "fanout", false}));
    ask(target_, client::declaration_of(waybill::Binding{exchange, queue}));
    moved_ = 0;
    carry(queue, count, exchange);
    if (target_.connected()) {
      ask(target_, client::request_of(amqp::ExchangeDelete{exchange}));
    }
    return moved_;
  }

  /// Why a message was not accepted; empty if all were.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  static QueueStatus ask(client::Session& session, client::Declaration request) {
    return session.topology().declare(std::move(request), client::Topology::Repeat::no);
  }

  static QueueStatus inspect(client::Session& session, const std::string& queue) {
    client::require_short("a queue's name", queue);
    return ask(session, client::request_of(amqp::QueueDeclare{.queue = queue, .passive = true}));
  }

  void carry(const std::string& queue, std::uint32_t count, const std::string& exchange) {
    const auto consumer = std::make_shared<client::ConsumeChannel>(
        source_, queue, ConsumerOptions{.prefetch = window_, .limit = count});
    consumer->start();
    client::Time last_taken = client::Clock::now();
    while (count > 0 && !stop_.stop_requested() && !failed_) {
      if (auto envelope = consumer->take(client::Clock::now() + migration_idle_check)) {
        forward(*envelope, exchange, consumer);
        last_taken = client::Clock::now();
        --count;
      } else if (publisher_->flush(); client::Clock::now() > last_taken + client::patience) {
        break;
      } else if (source_.connected() && waiting_in(queue) == 0 &&
                 client::Clock::now() > last_taken + std::chrono::seconds{2}) {
        break;  // The rest has expired, or gone to another consumer.
      }
    }
    consumer->stop_taking();
    publisher_->flush();
    consumer->finish();
  }

  void forward(const client::Envelope& envelope, const std::string& exchange,
               const std::shared_ptr<client::ConsumeChannel>& consumer) {
    client::Draft draft{exchange, envelope.routing_key, amqp::view_properties(envelope.properties),
                        envelope.body};
    headers_.clear();
    // Copies of one publish in several queues share an id, and all but one would be dropped.
    headers_.add_all_except(draft.properties.headers.value_or(amqp::Table()),
                            client::header::publish_id, client::header::delivery_count);
    if (auto& user = draft.properties.user_id; user && user != target_user_) {
      headers_.add("x-original-user-id", *std::exchange(user, std::nullopt));
    }
    publisher_->add_publish_id(headers_);
    draft.properties.headers = headers_.view();
    publisher_->submit(draft, [this, consumer, tag = envelope.tag,
                               epoch = envelope.epoch](const Outcome& outcome) {
      if (outcome.confirmed()) {
        consumer->answer({.tag = tag, .epoch = epoch}, Verdict::done);
        ++moved_;
      } else if (!failed_.exchange(true)) {
        failure_ = outcome.reason;
      }
    });
  }

  std::atomic<std::uint64_t> moved_ = 0;
  std::atomic<bool> failed_ = false;
  std::string failure_;
  client::Session source_;
  client::Session target_;
  const std::string target_user_;
  const std::uint16_t window_;
  const std::stop_token stop_;
  const std::shared_ptr<client::PublishChannel> publisher_;
  amqp::TableBuilder headers_;
};

int migrate(const MigrateArguments& arguments) {
  const std::stop_token stop = stop_on_signals();
  Migration migration(arguments, stop);
  const auto queues = arguments.queues.empty() ? queues_to_migrate(arguments) : arguments.queues;
  for (const std::string& queue : queues) {
    if (migration.waiting_in(queue) > 0) {
      migration.require_in_target(queue);
    }
  }
  json::array records;
  for (const std::string& queue : queues) {
    records.push_back(json::object{{"queue", queue}, {"moved", migration.move(queue)}});
  }
  std::uint64_t left = 0;
  for (json::value& record : records) {
    const std::uint32_t waiting = migration.waiting_in(text_at(record, "queue"));
    record.as_object()["left"] = waiting;
    left += waiting;
  }
  print_records(records, {"queue", "moved", "left"}, arguments.json);
  if (!migration.failure().empty()) {
    return fail("stopped at a message that the target did not confirm: {}", migration.failure());
  }
  if (stop.stop_requested()) {
    return fail("interrupted; run it again to move the rest");
  }
  return left == 0 ? exit_ok : fail("{} messages are still in the source; run it again", left);
}

}  // namespace

std::vector<Command> migrate_commands() {
  auto arguments = std::make_shared<MigrateArguments>();
  return {
      {.name = "migrate",
       .summary = "Move queued messages from one broker to another",
       .details = "Each message is removed from the source only once the target has confirmed it. "
                  "The target must already have the queues. It is safe to interrupt and run again.",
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
       .run = [arguments] { return migrate(*arguments); }}};
}

}  // namespace waybill::cli
