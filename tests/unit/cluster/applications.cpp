#include "cluster/applications.h"

#include "broker/inspection/actions.h"
#include "broker/routing/bindings.h"
#include "cluster/broker_service.h"
#include "sim/require.h"
#include "wire/amqp091/method_codec.h"
#include "wire/amqp091/names.h"

namespace waybill::cluster {
namespace {

using namespace std::chrono_literals;
using amqp::TableBuilder;
using std::chrono::milliseconds;

constexpr std::array kFanout = {"fan0", "fan1", "fan2", "fan3", "fan4", "fan5", "fan6", "fan7"};
constexpr std::array kConsumed = {"ordered", "ranked",  "work",    "dead", "unique",
                                  "fragile", "passing", "grouped", "paced"};
constexpr std::uint16_t kTransacted = 2;
constexpr milliseconds kLifetime = 300ms;

broker::Queue& declare_queue(broker::Vhost& vhost, const std::string& name,
                             const TableBuilder& arguments = {}) {
  return *vhost
              .declare_queue({.name = name,
                              .durable = name != "passing",
                              .arguments = std::string(arguments.view().raw())})
              .value();
}

TableBuilder dying() {
  return TableBuilder().add("x-dead-letter-exchange", "").add("x-dead-letter-routing-key", "dead");
}

TableBuilder due_at(WallTime due) {
  return TableBuilder().add("x-opt-delivery-time",
                            ceil<milliseconds>(due).time_since_epoch().count());
}

}  // namespace

void declare_topology(broker::Vhost& vhost) {
  for (const char* name : {"ordered", "dead", "passing"}) declare_queue(vhost, name);
  declare_queue(vhost, "work",
                dying().add("x-queue-type", "quorum").add("x-retry-schedule", "100ms,400ms"));
  declare_queue(vhost, "expiring", dying().add("x-message-ttl", 2 * kLifetime.count()));
  declare_queue(vhost, "capped", dying().add("x-max-length", 3));
  declare_queue(vhost, "unique", TableBuilder().add("x-dedup-window", "1d"));
  declare_queue(vhost, "fragile", TableBuilder().add("x-delivery-limit", 1).add("x-track", "10s"));
  declare_queue(
      vhost, "grouped",
      TableBuilder().add("x-group-by", "header:key").add("x-retry-schedule", "50ms,200ms"));
  declare_queue(vhost, "paced",
                TableBuilder()
                    .add("x-delivery-rate", fmt::format("{}/s", kPacedPerSecond))
                    .add("x-delivery-burst", kPacedBurst)
                    .add("x-max-in-flight", 5));
  for (const char* name : kFanout) {
    std::ignore = broker::Bindings::bind(*vhost.find_exchange("amq.fanout"),
                                         declare_queue(vhost, name), "", {});
  }
  const auto later = vhost.declare_exchange(
      {.name = "later",
       .type = "x-delayed-message",
       .durable = true,
       .arguments = TableBuilder().add("x-delayed-type", "topic").release()});
  broker::Queue& ranked = declare_queue(vhost, "ranked", TableBuilder().add("x-max-priority", 2));
  std::ignore = broker::Bindings::bind(*later.value(), ranked, "a.#", {});
  const auto hashed =
      vhost.declare_exchange({.name = "hashed", .type = "x-consistent-hash", .durable = true});
  std::ignore = broker::Bindings::bind(*hashed.value(), ranked, "1", {});
  std::ignore = broker::Bindings::bind(*hashed.value(), *vhost.find_queue("dead"), "2", {});
  std::ignore = broker::Bindings::bind(
      *vhost.find_exchange(broker::kEventExchange),
      declare_queue(vhost, "audit", TableBuilder().add("x-max-length", 5)), "#", {});
}

void replay_parked(broker::Vhost& vhost) {
  for (const char* queue : {"fragile", "grouped"}) {
    broker::act(*vhost.find_queue(queue), {broker::Action::replay}, [](const broker::Acted& acted) {
      sim::require(acted.skipped.empty(), "a replay skipped");
    });
  }
}

void operate(broker::Vhost& vhost, sim::Random& random) {
  const auto choice = random.below(10);
  if (choice < 4) return replay_parked(vhost);
  if (random.percent(10)) {
    const auto definition = TableBuilder().add("group-rate", random.percent(50) ? "50/s" : "80/s");
    return vhost.policies().put(
        broker::Policy::make("keys", "^grouped", "queues", 0, definition.view()).value());
  }
  if (choice < 7) {
    const auto hours = static_cast<std::int64_t>(random.between(1, 3));
    const auto definition = TableBuilder().add("message-ttl", hours * 3'600'000);
    return vhost.policies().put(
        broker::Policy::make("long", "^fan", "queues", 0, definition.view()).value());
  }
  if (choice < 8) return (void)vhost.policies().remove("long");
  if (choice < 9) return (void)vhost.find_queue("passing")->purge();
  vhost.delete_queue(*vhost.find_queue("passing"));
  declare_queue(vhost, "passing");
}

Publisher::Publisher(std::shared_ptr<sim::SimTransport> transport, World world)
    : SimClient(std::move(transport)), world_(world) {
  send(amqp::ConfirmSelect{});
  send(amqp::ChannelOpen{}, kTransacted);
  send(amqp::TxSelect{}, kTransacted);
}

Books::Number Publisher::publish(const amqp::BasicPublish& to, Books::Message message,
                                 const TableBuilder& headers, amqp::Properties properties,
                                 std::uint16_t channel) {
  if (!first_number_) first_number_ = world_.books.next_number();
  message.publisher = *first_number_;
  const Books::Number number = world_.books.add(std::move(message));
  const std::string id = std::to_string(number);
  properties.headers = headers.view();
  properties.delivery_mode = properties.delivery_mode.value_or(2);
  properties.message_id = id;
  send(to, channel);
  amqp::write_content(out(), channel, encode_properties(properties), world_.books.body_of(number),
                      kFrameMax);
  if (channel != kTransacted) channels_[channel].pending.push_back({number});
  return number;
}

void Publisher::publish_any() {
  sim::Random& random = world_.random;
  Books::Message message{random.percent(8) ? random.between(300, 9000) : random.below(60)};
  const auto to = [&message](std::set<std::string> ends, WallTime not_before = {}) {
    message.copies = {std::move(ends)};
    message.not_before = not_before;
    return message;
  };
  const milliseconds delay(random.between(1, 3000));
  const WallTime due = world_.now + delay;
  const auto priority = static_cast<std::uint8_t>(random.below(3));
  switch (random.below(18)) {
    case 0:
      return (void)publish(
          {"", "ordered"}, to({"ordered"}),
          TableBuilder().add("x-publish-id", std::to_string(world_.books.next_number())));
    case 1:
      return (void)publish({"", "ranked"}, to({"ranked"}, due), due_at(due),
                           {.priority = priority});
    case 2:
      return (void)publish({"later", "a.b"}, to({"ranked"}, due),
                           TableBuilder().add("x-delay", delay.count()));
    case 3:
      return (void)publish({"", "work"}, to({"work", "dead"}));
    case 4:
      return (void)publish({"", "expiring"}, to({"dead"}, world_.now + 2 * kLifetime));
    case 5:
      return (void)publish({"", "expiring"}, to({"dead"}, world_.now + kLifetime), {},
                           {.expiration = "300"});
    case 6:
      return (void)publish({"", "capped"}, to({"capped", "dead"}));
    case 7:
      message.dedupe_key = random.below(20);
      return (void)publish(
          {"", "unique"}, to({"unique"}),
          TableBuilder().add("x-deduplication-header", std::to_string(*message.dedupe_key)));
    case 8:
      return (void)publish({"", "fragile"}, to({"fragile"}));
    case 9:
      message.may_be_lost = true;
      return (void)publish({"", "passing"}, to({"passing"}, due), due_at(due),
                           {.delivery_mode = 1});
    case 10:
      return publish_to_fanout(message, random.percent(50) ? std::optional(due) : std::nullopt);
    case 11:
      return publish_and_cancel(to({"ranked"}, due));
    case 12:
      return transact();
    case 13:
      return (void)publish({"", "paced"}, to({"paced"}));
    case 14:
      return (void)publish({"hashed", std::to_string(random.below(9))}, to({"ranked", "dead"}));
    default:
      return publish_keyed(to({"grouped"}));
  }
}

void Publisher::publish_to_fanout(Books::Message message, std::optional<WallTime> due) {
  for (const char* queue : kFanout) message.copies.push_back({queue});
  message.not_before = due.value_or(WallTime());
  publish({"amq.fanout"}, message, due ? due_at(*due) : TableBuilder());
}

void Publisher::publish_and_cancel(Books::Message message) {
  // Unless the cancel is confirmed in time, the message may or may not come.
  message.may_be_lost = true;
  const std::string key = std::to_string(world_.books.next_number());
  const auto number =
      publish({"", "ranked"}, message, due_at(message.not_before).add("x-schedule-key", key));
  const auto headers = TableBuilder().add("x-schedule-key", key).add("x-schedule-cancel", true);
  send(amqp::BasicPublish{"", "ranked"});
  amqp::write_content(out(), 1, encode_properties(amqp::Properties{.headers = headers.view()}), "",
                      kFrameMax);
  channels_[1].pending.push_back({number, true});
}

void Publisher::publish_keyed(Books::Message message) {
  const std::uint64_t key = world_.random.below(world_.random.percent(70) ? 3 : 40);
  const auto number =
      publish({"", "grouped"}, std::move(message), TableBuilder().add("key", std::to_string(key)));
  world_.key_order.on_publish(number, key);
}

void Publisher::transact() {
  auto& numbers = transactions_.emplace_back();
  const Books::Number first = world_.books.next_number();
  for (const char* queue : {"ranked", "fragile", "dead"}) {
    numbers.push_back(
        publish({"", queue}, {.copies = {{queue}}, .transaction = first}, {}, {}, kTransacted));
  }
  send(amqp::TxCommit{}, kTransacted);
}

void Publisher::publish_burst(std::uint64_t count, bool delayed) {
  for (; count > 0; --count)
    publish_to_fanout({}, delayed ? std::optional(world_.now + 2s) : std::nullopt);
}

void Publisher::publish_interleaved(std::uint16_t channels) {
  constexpr std::size_t kPieceBytes = 3000;
  const std::string properties = encode_properties(amqp::Properties{.delivery_mode = 2});
  std::map<std::uint16_t, std::string> bodies;
  for (; channels > 0; --channels, ++next_channel_) {
    const auto number = world_.books.add({BrokerService::kBodyBytesMax, {{"ranked"}}});
    bodies[next_channel_] = world_.books.body_of(number);
    channels_[next_channel_].pending.push_back({number});
    send(amqp::ChannelOpen{}, next_channel_);
    send(amqp::ConfirmSelect{}, next_channel_);
    send(amqp::BasicPublish{"", "ranked"}, next_channel_);
    amqp::write_content_header(out(), next_channel_, {BrokerService::kBodyBytesMax, properties});
  }
  for (std::size_t at = 0; at < BrokerService::kBodyBytesMax; at += kPieceBytes) {
    for (const auto& [channel, body] : bodies) {
      amqp::write_body(out(), channel, std::string_view(body).substr(at, kPieceBytes), kFrameMax);
    }
  }
}

void Publisher::on_confirm(std::uint16_t number, std::uint64_t through, bool ack) {
  Channel& channel = channels_.at(number);
  sim::require(ack, "a publish was nacked");
  sim::require(through > channel.confirmed && through - channel.confirmed <= channel.pending.size(),
               "publish {} is confirmed out of turn", through);
  for (; channel.confirmed < through; ++channel.confirmed, channel.pending.pop_front()) {
    Books::Message& message = world_.books[channel.pending.front().number];
    message.confirmed = true;
    message.cancelled |= channel.pending.front().cancels && world_.now < message.not_before;
  }
}

void Publisher::on_commit() {
  for (const Books::Number number : transactions_.at(0)) world_.books[number].confirmed = true;
  transactions_.pop_front();
}

void Publisher::on_channel_error(std::uint16_t channel, std::string_view text) {
  const bool names_memory = text.find("memory") != std::string_view::npos;
  if (!names_memory) SimClient::on_channel_error(channel, text);
  // Only the channels of large messages may be refused and forgotten. For another, all starts
  // again.
  if (channel <= kTransacted) hang_up();
}

Worker::Worker(std::shared_ptr<sim::SimTransport> transport, World world, std::uint64_t epoch,
               std::uint16_t prefetch)
    : SimClient(std::move(transport)), world_(world), epoch_(epoch) {
  send(amqp::BasicQos{0, prefetch});
  for (const char* queue : kConsumed) send(amqp::BasicConsume{queue, queue});
  for (const char* queue : kFanout) send(amqp::BasicConsume{queue, queue});
}

void Worker::consume_everything() {
  if (closing_ || std::exchange(consumes_everything_, true)) return;
  send(amqp::BasicConsume{"capped", "capped"});
  // Its first consumer there has gone if the queue was deleted.
  send(amqp::BasicCancel{"passing"});
  send(amqp::BasicConsume{"passing", "passing"});
}

void Worker::on_delivery(const Delivery& delivery) {
  // As the protocol says. The broker has taken it back, and another may have had it since.
  if (closing_) return;
  const auto number =
      world_.books.on_delivery(delivery.consumer, delivery.body, epoch_, world_.now);
  held_.push_back({delivery.tag, number, delivery.consumer});
  if (delivery.consumer == kGroupedQueue)
    world_.key_order.on_delivery(world_.books, number, epoch_);
  if (delivery.consumer != "ordered" || delivery.redelivered) return;
  const auto publisher = world_.books[number].publisher;
  const auto last = last_by_publisher_.find(publisher);
  sim::require(last == last_by_publisher_.end() || last->second < number,
               "message {} is out of order", number);
  last_by_publisher_[publisher] = number;
}

void Worker::answer(std::uint64_t failure_percent, std::size_t count) {
  sim::Random& random = world_.random;
  for (; count > 0 && !held_.empty() && !closing_; --count, held_.pop_front()) {
    std::swap(held_.front(), held_[random.below(std::min<std::size_t>(held_.size(), 3))]);
    const Held& held = held_.front();
    const bool fails_often = held.queue == "work" || held.queue == "fragile";
    const bool is_grouped = held.queue == kGroupedQueue;
    const bool fails =
        random.percent(fails_often || is_grouped ? 5 * failure_percent : failure_percent);
    if (is_grouped) world_.key_order.on_end(held.number, epoch_, !fails);
    if (fails) {
      if (random.percent(30)) send_note(held.tag);
      const bool requeues = held.queue != "work" || random.percent(80);
      random.percent(50) ? send(amqp::BasicNack{held.tag, false, requeues})
                         : send(amqp::BasicReject{held.tag, requeues});
      continue;
    }
    send(amqp::BasicAck{held.tag});
    world_.books.on_ack(held.number, held.queue);
    acked_.push_back(held);
  }
}

void Worker::send_note(std::uint64_t tag) {
  send(amqp::BasicPublish{amqp::kFailureExchange, std::to_string(tag)});
  amqp::write_content(out(), 1, encode_properties(amqp::Properties{}), fmt::format("error {}", tag),
                      kFrameMax);
}

void Worker::let_go() {
  for (const Held& held : std::exchange(held_, {})) {
    if (held.queue == kGroupedQueue) world_.key_order.on_end(held.number, epoch_, false);
  }
}

void Worker::close() {
  let_go();
  if (!std::exchange(closing_, true)) send(amqp::ConnectionClose{}, 0);
}

void Worker::on_close_ok() {
  for (const Held& held : acked_) world_.books.on_ack_safe(held.number, held.queue, epoch_);
}

}  // namespace waybill::cluster
