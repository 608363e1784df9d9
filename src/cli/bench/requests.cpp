#include <deque>

#include "cli/bench/scenarios.h"
#include "cli/bench/steps.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/properties.h"

namespace waybill::bench {
namespace {

constexpr std::string_view kReplyQueue = "amq.rabbitmq.reply-to";

/// A reply has the stamp of its request, so the ledger takes them as two copies of one message.
constexpr std::uint32_t kRequestCopy = 0;
constexpr std::uint32_t kReplyCopy = 1;

/// A message that is encoded anew for each publish, as an ordinary client does.
class Letter {
 public:
  explicit Letter(const Options& options, amqp::Properties properties = {})
      : body_(noise(options.size)) {
    if (options.persistent) properties.delivery_mode = amqp::kDeliveryModePersistent;
    properties_ = amqp::encode_properties(properties);
  }

  void post(Connection& connection, std::string_view queue, const Stamp& stamp) {
    stamp.write(body_.data());
    connection.publish(queue, properties_, body_);
  }

 private:
  std::string properties_;
  std::string body_;
};

/// Hands out the stamps of a run, for the options' count or else their duration from now.
class Turns {
 public:
  Turns(const Options& options, Ledger& ledger) : options_(options), ledger_(ledger) {}

  /// The caller has to publish a message with it. Empty once the run is over.
  std::optional<Stamp> take(std::uint32_t stream) {
    const Time now = Clock::now();
    if (options_.count != 0 ? ledger_.published == options_.count
                            : now >= start_ + options_.duration) {
      return std::nullopt;
    }
    ++ledger_.published;
    return Stamp{stream, ledger_.streams[stream].published++, now};
  }

  /// Counts the work that began with this stamp as done.
  void finish(const Stamp& stamp) {
    end_ = Clock::now();
    took_.push_back(end_ - stamp.due);
  }

  Report report(bool order_is_promised) {
    Report report;
    report.add("published", static_cast<double>(ledger_.published));
    report.add("delivered", static_cast<double>(ledger_.received));
    report.add_rate("rate", took_.size(), end_ - start_);
    report.add_percentiles("each", std::move(took_));
    report.add_faults(ledger_, order_is_promised);
    return report;
  }

 private:
  const Options& options_;
  Ledger& ledger_;
  Time start_ = Clock::now();
  Time end_;
  std::vector<Clock::duration> took_;
};

/// Answers each request with its own stamp.
class Responder final : public Consumer {
 public:
  Responder(const Options& options, const std::string& queue, Ledger& ledger)
      : Consumer(options, {{queue, kRequestCopy}}, ledger), reply_(options) {}

 private:
  void on_properties(std::string_view encoded) override {
    reply_to_ = amqp::view_properties(encoded).reply_to.value_or("");
  }
  void on_message(const Stamp& stamp) override { reply_.post(connection(), reply_to_, stamp); }

  Letter reply_;
  std::string reply_to_;
};

/// Sends its next request when it has the reply to the last.
class Requester final : public Consumer {
 public:
  Requester(const Options& options, std::string queue, Ledger& ledger, std::uint32_t stream)
      : Consumer(options, {{std::string(kReplyQueue), kReplyCopy}}, ledger),
        request_(options, {.reply_to = kReplyQueue}),
        queue_(std::move(queue)),
        stream_(stream) {}

  void start(Turns& turns) {
    turns_ = &turns;
    ask();
  }

  /// Replies to a request of another client, or to one that was answered before.
  [[nodiscard]] std::uint64_t strays() const { return strays_; }

 private:
  void ask() {
    awaited_ = turns_->take(stream_);
    if (awaited_) request_.post(connection(), queue_, *awaited_);
  }

  void on_message(const Stamp& stamp) override {
    if (!awaited_ || stamp.stream != stream_ || stamp.sequence != awaited_->sequence) {
      ++strays_;
      return;
    }
    turns_->finish(stamp);
    ask();
  }

  Letter request_;
  std::string queue_;
  std::uint32_t stream_;
  Turns* turns_ = nullptr;
  std::optional<Stamp> awaited_;
  std::uint64_t strays_ = 0;
};

/// Is given what queues one publish on a connection, and blocks until the work around it is done.
using Errand = std::function<void(const std::function<void(Connection&)>& publish)>;

/// Times one errand after another. Their messages are consumed and checked afterwards.
Report run_errands(const Options& options, bool order_is_promised, const Errand& errand) {
  Topology topology(options);
  const std::string queue = topology.add_queue("");
  Ledger ledger(1);
  Letter letter(options);
  Turns turns(options, ledger);
  while (const std::optional<Stamp> stamp = turns.take(0)) {
    throw_if_stopped(options.target);
    errand([&](Connection& connection) { letter.post(connection, queue, *stamp); });
    turns.finish(*stamp);
  }
  consume_missing(options, queue, ledger);
  return turns.report(order_is_promised);
}

}  // namespace

Report reply(const Options& options) {
  Topology topology(options);
  const std::string queue = topology.add_queue("");
  Ledger ledger(options.clients, 1, 2);
  Loop loop(options.target);
  Responder responder(options, queue, ledger);
  loop.add(responder);
  await_answers(loop, responder);
  std::deque<Requester> clients;
  for (std::uint32_t stream = 0; stream < options.clients; ++stream) {
    loop.add(clients.emplace_back(options, queue, ledger, stream));
    await_answers(loop, clients.back());
  }

  Turns turns(options, ledger);
  for (Requester& client : clients) client.start(turns);
  if (loop.run_until([&] { return ledger.missing() == 0; })) {
    close_consumer(loop, responder);
    for (Requester& client : clients) close_consumer(loop, client);
  }
  Report report = turns.report(true);
  for (const Requester& client : clients) report.add_fault("misdirected", client.strays());
  return report;
}

Report connections(const Options& options) {
  return run_errands(options, false, [&](const auto& publish) {
    Connection connection(options.target);
    publish(connection);
    connection.call<amqp::ChannelCloseOk>(amqp::ChannelClose{});
    connection.close();
  });
}

Report transactions(const Options& options) {
  Connection connection(options.target);
  connection.call<amqp::TxSelectOk>(amqp::TxSelect{});
  Report report = run_errands(options, true, [&](const auto& publish) {
    publish(connection);
    connection.call<amqp::TxCommitOk>(amqp::TxCommit{});
  });
  connection.close();
  return report;
}

}  // namespace waybill::bench
