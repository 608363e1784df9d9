// The commands that speak AMQP, and so work on RabbitMQ too.

#include <unistd.h>

#include <boost/json/serialize.hpp>
#include <boost/lexical_cast/try_lexical_convert.hpp>
#include <condition_variable>
#include <iostream>
#include <memory>
#include <mutex>
#include <utility>

#include "admin/amqp_json.h"
#include "admin/encoding.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/api/api.h"
#include "cli/api/commands.h"
#include "cli/api/terminal.h"
#include "cli/api/values.h"
#include "cli/framework/output.h"
#include "cli/framework/signals.h"
#include "library/client/convert.h"
#include "waybill/consumer.h"
#include "waybill/publisher.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

using std::chrono::milliseconds;

int exit_status_of(int reply_code, int otherwise) {
  if (reply_code == 312 || reply_code == 404) {
    return kExitNotFound;
  }
  return reply_code == 403 || reply_code == 530 ? kExitRefused : otherwise;
}

/// Adds --broker and --json to `command`, and has it run `run`.
Command with_broker(Command command, std::function<int(const std::string& url, bool as_json)> run) {
  auto url = std::make_shared<std::string>("amqp://127.0.0.1:5672");
  auto as_json = std::make_shared<bool>(false);
  command.options.push_back(
      {"broker", url.get(), "The broker; also WAYBILL_BROKER", "URL", false, true});
  command.options.push_back({"json", as_json.get(), "Print JSON"});
  command.run = [url, as_json, run = std::move(run)] {
    try {
      return run(*url, *as_json);
    } catch (const Error& error) {
      print_error(error.what());
      return exit_status_of(error.code(), error.code() == 0 ? kExitUnreachable : kExitFailed);
    } catch (const std::invalid_argument& error) {
      return fail_usage("{}", error.what());
    }
  };
  return command;
}

struct Publishing {
  Message message;
  std::optional<std::string> body;
  std::vector<std::string> headers;
  milliseconds delay{0};
  std::optional<std::string> cron;
  std::string zone;
  bool lines = false;
};

/// Gives `send` each body in turn.
void for_each_body(const Publishing& job, const std::function<void(std::string)>& send) {
  if (!job.lines) {
    send(job.body ? *job.body : read_input("-"));
    return;
  }
  std::ios::sync_with_stdio(false);
  bool is_first = true;
  for (std::string line; std::getline(std::cin, line);) {
    std::string_view body = std::exchange(is_first, false) ? without_byte_order_mark(line) : line;
    body.remove_suffix(body.ends_with('\r') ? 1 : 0);
    if (!body.empty()) {
      send(std::string(body));
    }
  }
}

int publish_messages(const Publishing& job, const std::string& url, bool as_json) {
  if (job.lines && job.body) {
    return fail_usage("--lines reads standard input, so it takes no body");
  }
  if (job.cron && (job.message.schedule_key.empty() || job.delay.count() > 0 || job.lines)) {
    return fail_usage("--cron needs --schedule-key, and takes neither --delay nor --lines");
  }
  if (!job.cron && !job.zone.empty()) {
    return fail_usage("--zone needs --cron");
  }
  Message message = job.message;
  message.headers =
      client::to_table(amqp::Table(admin::table_from(parse_assignments(job.headers))));
  Connection connection(url, {.name = "waybill publish"});
  std::uint64_t sent = 0;
  std::uint64_t failed = 0;
  Outcome first_failure;
  const OnOutcome note = [&](const Outcome& outcome) {
    if (!outcome.confirmed() && failed++ == 0) {
      first_failure = outcome;
    }
  };
  {
    Publisher publisher(connection);
    Progress progress;
    for_each_body(job, [&](std::string body) {
      message.body = std::move(body);
      message.message_id = job.message.message_id.empty() ? unique_id() : job.message.message_id;
      if (job.cron) {
        publisher.publish_recurring({*job.cron, job.zone}, message, note);
      } else if (job.delay.count() > 0 || !message.schedule_key.empty()) {
        publisher.publish_after(job.delay, message, note);
      } else {
        publisher.publish(message, note);
      }
      if (++sent % 1024 == 0 && progress.due()) {
        progress.show(fmt::format("{} sent", sent));
      }
    });
  }
  if (failed > 0) {
    print_error(fmt::format("{} of {} not accepted: {}", failed, sent, first_failure.reason));
    return exit_status_of(first_failure.code, kExitFailed);
  }
  if (as_json) {
    print_json({{"count", sent}, {"message_id", admin::as_text(message.message_id)}});
  } else if (sent == 1) {
    fmt::print("Published message {}.\n", printable(message.message_id));
  } else {
    fmt::print("Published {} messages.\n", sent);
  }
  return kExitOk;
}

struct Consuming {
  std::string queue;
  std::uint64_t count = 0;
  milliseconds idle{0};
  std::string then = "ack";
  std::string from;
};

Table consumer_arguments(const Consuming& job) {
  if (job.from.empty()) return {};
  std::int64_t offset = 0;
  const bool is_number = boost::conversion::try_lexical_convert(job.from, offset);
  return {{std::string(amqp::header::kStreamOffset), is_number ? Value(offset) : Value(job.from)}};
}

std::string delivery_line(const Delivery& delivery, bool as_json) {
  if (!as_json) {
    return (isatty(STDOUT_FILENO) == 1 ? printable(delivery.body) : delivery.body) + '\n';
  }
  amqp::TableBuilder headers;
  client::add_fields(headers, delivery.headers);
  amqp::Properties properties = client::view_of(delivery);
  properties.headers = headers.view();
  json::object item{{"exchange", admin::as_text(delivery.exchange)},
                    {"routing_key", admin::as_text(delivery.routing_key)},
                    {"redelivered", delivery.redelivered},
                    {"properties", admin::to_json(properties)}};
  admin::add_payload(item, delivery.body, delivery.body.size(), false);
  return serialize(item) + '\n';
}

/// Prints deliveries. One that could not be written goes back to its queue.
class DeliveryPrinter {
 public:
  DeliveryPrinter(const Consuming& job, bool as_json) : job_(job), as_json_(as_json) {}

  /// Takes `limit` messages, or with 0 any number. False if it ended before that.
  bool take(Connection& connection, std::uint64_t limit, const std::stop_token& stop) {
    const std::uint64_t goal = printed_ + limit;
    const Handler handler = [this](const Delivery& delivery) { return print(delivery); };
    const Consumer consumer(connection, job_.queue, handler,
                            {.limit = limit, .arguments = consumer_arguments(job_)});
    const auto done = [&] { return broken_ || (limit > 0 && printed_ == goal); };
    const milliseconds timeout = job_.idle.count() > 0 ? job_.idle : std::chrono::hours(24);
    std::unique_lock lock(mutex_);
    for (last_ = std::chrono::steady_clock::now(); !done() && !stop.stop_requested();) {
      const auto seen = last_;
      changed_.wait_until(lock, stop, seen + timeout, done);
      if (last_ == seen && job_.idle.count() > 0) {
        break;
      }
    }
    return done() && !broken_;
  }

  [[nodiscard]] std::uint64_t printed() const { return printed_; }
  [[nodiscard]] bool broken() const { return broken_; }

 private:
  Verdict print(const Delivery& delivery) {
    const std::string line = delivery_line(delivery, as_json_);
    const std::lock_guard lock(mutex_);
    broken_ = broken_ || std::fwrite(line.data(), 1, line.size(), stdout) != line.size() ||
              std::fflush(stdout) != 0;
    printed_ += broken_ ? 0 : 1;
    last_ = std::chrono::steady_clock::now();
    if (broken_ || job_.then != "ack" || printed_ == job_.count) {
      changed_.notify_one();
    }
    if (broken_) {
      return Verdict::postpone;
    }
    return job_.then == "ack"       ? Verdict::done
           : job_.then == "requeue" ? Verdict::requeue
                                    : Verdict::reject;
  }

  const Consuming& job_;
  const bool as_json_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::uint64_t printed_ = 0;
  bool broken_ = false;
  std::chrono::steady_clock::time_point last_;
};

int consume_messages(const Consuming& job, const std::string& url, bool as_json) {
  if (!job.from.empty() && job.then != "ack") {
    return fail_usage("--from is for a stream, where --then has no effect");
  }
  const std::stop_token stop = stop_on_signals();
  Connection connection(url, {.name = "waybill consume"});
  DeliveryPrinter printer(job, as_json);
  // A consumer with a limit holds its verdicts back, and the next message may be a requeued one.
  const std::uint64_t at_once = job.then == "requeue" ? 1 : job.count;
  while (printer.take(connection, at_once, stop) && printer.printed() != job.count) {
  }
  if (printer.broken()) {
    return fail("cannot write to standard output; the message stays in its queue");
  }
  if (printer.printed() < job.count) {
    print_error(fmt::format("only {} of {} messages came", printer.printed(), job.count));
    return kExitNotFound;
  }
  return kExitOk;
}

}  // namespace

Command publish_command() {
  auto job = std::make_shared<Publishing>();
  Message& message = job->message;
  return with_broker(
      {.name = "publish",
       .summary = "Publish persistent messages, and wait until they are confirmed",
       .details = "Exits with 3 if a message reaches no queue.",
       .examples = {"waybill publish mail 'Your order has shipped' --delay 10m",
                    "waybill publish reports daily --cron '0 9 * * *' --schedule-key report",
                    "waybill publish order.paid --exchange orders --header region=eu < order.json"},
       .positionals = {{"routing-key", &message.routing_key,
                        "Without --exchange, the name of a queue", "", true},
                       {"body", &job->body, "Standard input if not given"}},
       .options = {{"exchange", &message.exchange, "Where to publish", "NAME"},
                   {"delay", &job->delay, "Have the broker hold it for this long"},
                   {"cron", &job->cron, "Have the broker release a copy at these times", "CRON"},
                   {"zone", &job->zone, "The time zone of --cron; UTC if not given", "NAME"},
                   {"schedule-key", &message.schedule_key, "To replace or cancel it by", "KEY"},
                   {"message-id", &message.message_id, "Random if not given", "ID"},
                   {"content-type", &message.content_type, "Such as application/json", "TYPE"},
                   {"header", &job->headers, "A header; may be repeated", "NAME=VALUE"},
                   {"lines", &job->lines, "Make a message of each input line that is not empty"}}},
      [job](const std::string& url, bool as_json) { return publish_messages(*job, url, as_json); });
}

Command consume_command() {
  auto job = std::make_shared<Consuming>();
  return with_broker(
      {.name = "consume",
       .summary = "Take messages from a queue and print them",
       .details = "A message is acknowledged only once it has been written. To look without "
                  "taking, use peek.",
       .examples = {"waybill consume mail --count 1", "waybill consume mail --idle 2s --json",
                    "waybill consume mail --count 3 --then requeue"},
       .positionals = {{"queue", &job->queue, "The queue's name", "", true}},
       .options =
           {{"count", integer(&job->count), "Stop after this many; 0 is never"},
            {"idle", &job->idle, "Stop when nothing came for this long; 0 is never"},
            {"from", &job->from,
             "Where to start in a stream: first, last, next, an offset, or an age such as 1D",
             "START"},
            {"then", choice(&job->then, {"ack", "requeue", "reject"}),
             "The answer to each; requeue fails it, so that it is retried"}}},
      [job](const std::string& url, bool as_json) { return consume_messages(*job, url, as_json); });
}

}  // namespace waybill::cli
