#include "sim_broker.h"

#include <list>

#include "broker/routing/directives.h"
#include "sim/require.h"

namespace waybill::broker {
namespace {

constexpr std::size_t kFrameMax = 128U << 10U;

/// Small, but not so small that a turn's own changes make the broker put work off.
store::Options sizes_with(std::uint64_t slice_percent) {
  store::Options sizes = sim::kTinyOptions;
  sizes.unsynced_bytes = sizes.scratch_bytes = 1U << 20U;
  sizes.slice_percent = slice_percent;
  return sizes;
}

/// The clock is moved by years, with deliveries unanswered and a handshake half done.
server::Limits untimed_limits() {
  constexpr auto kCentury = std::chrono::years(100);
  return {.handshake_timeout = kCentury, .consumer_timeout = kCentury};
}

}  // namespace

struct SimBroker::Process : sim::SimStore {
  Process(store::Disk& disk, std::uint64_t seed, WallTime now, std::uint64_t slice_percent)
      : SimStore(disk, seed, sizes_with(slice_percent)),
        engine({store, workers, ledger, passwords}, untimed_limits(),
               {.seed = seed,
                .publish_id_window = std::chrono::seconds(70),
                .group_cache_bytes = 8000},
               {now, {}}) {}

  Ledger ledger{server::Limits().memory_bytes_max, 1024};
  access::PasswordChecker passwords;
  std::list<sim::SimTransport> clients;
  server::Engine engine;
};

SimBroker::SimBroker(std::uint64_t seed, const sim::SimDisk::Contents& files, WallTime start_time,
                     std::uint64_t slice_percent)
    : disk(seed, files), now(start_time), random_(seed), slice_percent_(slice_percent) {
  start();
}

SimBroker::~SimBroker() = default;

store::Offset SimBroker::recovered_end() const { return process_->recovered_end; }

Broker& SimBroker::broker() const { return process_->engine.broker(); }

Holder& SimBroker::holder(std::string_view name) const {
  const Vhost& vhost = *broker().find_vhost("/");
  if (Queue* queue = vhost.find_queue(name)) return *queue;
  return *vhost.exchange(name).value();
}

void SimBroker::start() {
  process_ = std::make_unique<Process>(disk, random_.next(), now, slice_percent_);
  stepped_ = {};
  if (broker().is_new()) {
    broker().users().put("guest", access::guest_password_hash(), {});
    broker().users().grant("guest", "/", {".*", ".*", ".*"});
  }
  connect();
}

void SimBroker::set_time() {
  process_->engine.set_time({now, server::SteadyTime(now - broker().started_at() - stepped_)});
}

void SimBroker::step_clock(Duration span) {
  settle();
  now += span;
  stepped_ += span;
  settle();
}

void SimBroker::stop() {
  broker().finish_returns();
  process_->store.close(now);
  crash();
}

void SimBroker::crash() { process_.reset(); }

void SimBroker::connect() {
  client_ = &process_->clients.emplace_back();
  client_->attach(process_->engine.connect(*client_, {.loopback = true}));
  heard.confirms.clear();
  questions_ = 0;
  client_->to_broker.append(amqp::kProtocolHeader);
  send(amqp::ConnectionStartOk{{}, "PLAIN", {"\0guest\0guest", 12}}, 0);
  send(amqp::ConnectionTuneOk{}, 0);
  send(amqp::ConnectionOpen{"/"}, 0);
  for (const auto channel : {kConfirmed, kTransacted}) send(amqp::ChannelOpen{}, channel);
  send(amqp::ConfirmSelect{});
  send(amqp::TxSelect{}, kTransacted);
}

void SimBroker::reconnect() {
  set_time();
  client_->hang_up();
  connect();
}

void SimBroker::publish(const amqp::BasicPublish& method, const amqp::Properties& properties,
                        std::string_view body, std::uint16_t channel) {
  send(method, channel);
  amqp::write_content(client_->to_broker, channel, encode_properties(properties), body, kFrameMax);
}

void SimBroker::put_policy(std::string_view queue, amqp::Table definition) {
  set_time();
  auto policy = Policy::make(queue, fmt::format("^{}$", queue), "queues", 0, definition);
  broker().find_vhost("/")->policies().put(std::move(policy).value());
}

void SimBroker::take_turn() {
  set_time();
  client_->poll();
  const auto tell = [this] {
    if (on_turn) on_turn(process_->store.end());
  };
  // The model knows the state only at the ends of turns.
  next_turn_ = process_->engine.turn({.syncs_early = false, .before_end = tell}).wall;
  read_output();
}

void SimBroker::turn() {
  take_turn();
  for (auto steps = random_.below(4); steps > 0; --steps) (void)process_->workers.step();
}

void SimBroker::run_until(const std::function<bool()>& done) {
  for (int turns = 0; !done(); ++turns) {
    sim::require(turns < 10'000, "the broker is stuck");
    if (turns > 10) (void)process_->store.request_sync();
    turn();
  }
}

bool SimBroker::is_behind() const {
  return broker().scheduler().has_tasks(Stage::returns) || broker().store().congestion().exceeds(1);
}

void SimBroker::catch_up() {
  questions_ = 2;
  for (const auto channel : {kConfirmed, kTransacted}) send(amqp::ChannelFlow{true}, channel);
  run_until([this] { return questions_ == 0 && client_->to_broker.empty() && !is_behind(); });
}

void SimBroker::settle() {
  catch_up();
  run_until([this] {
    (void)process_->store.request_sync();
    take_turn();
    return !process_->workers.finish_one() && next_turn_ > now;
  });
}

std::vector<std::string> SimBroker::peek(Holder& holder, State state) {
  const auto page = std::make_shared<std::optional<PeekPage>>();
  broker::peek(holder, state, {}, {1000, 1000},
               [page](PeekPage found) { *page = std::move(found); });
  run_until([&] { return page->has_value() && !is_behind(); });
  std::vector<std::string> items;
  for (const Peeked& item : (*page)->items) {
    const std::string name = describe_delivery(item.body, false, {});
    items.push_back(state == State::parked
                        ? fmt::format("{} {}", name, name_of(item.reason))
                        : fmt::format("{} #{} {}", name, item.delivery_count.value_or(0),
                                      ticks(item.schedule.value_or(Schedule()).due_at)));
  }
  return items;
}

void SimBroker::advance(Duration span) {
  settle();
  now += span;
  settle();
}

std::vector<std::string> SimBroker::drain(std::string_view queue) {
  settle();
  heard.messages.clear();
  send(amqp::BasicConsume{.queue = queue, .consumer_tag = "drain", .no_ack = true});
  settle();
  send(amqp::BasicCancel{"drain"});
  return heard.messages;
}

void SimBroker::read_output() {
  Buffer& output = client_->from_broker;
  while (!output.empty()) {
    const amqp::Split split = amqp::split_frame(output.view(), kFrameMax);
    if (split.status != amqp::SplitStatus::complete) return;
    split.frame.type == amqp::FrameType::method ? on_method(split.frame) : on_content(split.frame);
    output.consume(split.size);
  }
}

void SimBroker::on_confirm(std::uint64_t tag, bool ack) {
  sim::require(tag > heard.confirms.size(), "publish {} is confirmed twice", tag);
  heard.confirms.resize(tag, ack);
}

void SimBroker::on_method(const amqp::Frame& frame) {
  using namespace amqp;
  switch (peek_method_id(frame.payload)) {
    case BasicAck::kId:
      return on_confirm(decode<BasicAck>(frame.payload)->delivery_tag, true);
    case BasicNack::kId:
      return on_confirm(decode<BasicNack>(frame.payload)->delivery_tag, false);
    case BasicDeliver::kId:
      redelivered_ = decode<BasicDeliver>(frame.payload)->redelivered;
      return;
    case BasicGetOk::kId:
      redelivered_ = decode<BasicGetOk>(frame.payload)->redelivered;
      return;
    case BasicReturn::kId:
      return redelivered_.reset();
    case TxCommitOk::kId:
      ++heard.commits;
      return;
    case ChannelCloseOk::kId:
    case ConnectionCloseOk::kId:
      ++heard.closes;
      return;
    case ChannelFlowOk::kId:
      --questions_;
      return;
    case ChannelClose::kId: {
      const auto text = decode<ChannelClose>(frame.payload)->reply_text;
      sim::require(text.ends_with("partial tx completion"), "a channel was closed: {}", text);
      send(ChannelCloseOk{}, kTransacted);
      send(ChannelOpen{}, kTransacted);
      send(TxSelect{}, kTransacted);
      if (questions_ > 0) send(ChannelFlow{true}, kTransacted);
      return;
    }
    case ConnectionClose::kId:
      return sim::require(false, "closed: {}", decode<ConnectionClose>(frame.payload)->reply_text);
    default:
      return;
  }
}

void SimBroker::on_content(const amqp::Frame& frame) {
  if (frame.type == amqp::FrameType::header) {
    properties_ = amqp::decode_content_header(frame.payload)->properties;
  } else if (redelivered_) {
    heard.messages.push_back(
        describe_delivery(frame.payload, *redelivered_, amqp::view_properties(properties_)));
  } else {
    heard.messages.push_back("returned " + describe_delivery(frame.payload, false, {}));
  }
}

std::string describe_delivery(std::string_view body, bool redelivered,
                              const amqp::Properties& properties) {
  std::string text(body.substr(0, body.find_last_not_of('.') + 1));
  if (redelivered) text += " again";
  const auto count = find_header(properties, header::kDeliveryCount);
  if (count) text += fmt::format(" #{}", *count->as_integer());
  const auto deaths = find_header(properties, "x-death").value_or(amqp::Value()).as_array();
  for (const auto death : deaths.value_or(amqp::Array())) {
    const amqp::Table fields(death.raw);
    text += fmt::format(" {}/{}", fields.find("queue")->raw, fields.find("reason")->raw);
  }
  return text;
}

}  // namespace waybill::broker
