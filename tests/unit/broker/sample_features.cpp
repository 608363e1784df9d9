#include "sample_features.h"

#include <gmock/gmock.h>

#include "broker/cluster_name.h"
#include "broker/definitions.h"
#include "broker/handover/carried_keys.h"
#include "broker/history/copies.h"
#include "broker/limits.h"
#include "broker/queues/error_texts.h"
#include "broker/routing/directives.h"
#include "broker/streams/stream.h"
#include "cluster/history.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using amqp::TableBuilder;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr auto kDataSectionOfFour = "\0\x53\x75\xA0\4"sv;
constexpr auto kWhyIsBusy = "\xA3\5x-why\xA1\4busy"sv;
/// The last offset in the first block of a stream's time index.
constexpr int kEndOfBlock = 255;
constexpr WallTime kPauseEnds = SimBroker::kStartTime + 12h;
/// 2023-11-15T00:00 in Berlin.
constexpr WallTime kNextMidnight = time_of(1'700'002'800'000'000);

/// Those of the vhost "other". Only a link would read the last four.
const std::vector<Parameter>& sample_parameters() {
  static const std::vector<Parameter> parameters{
      {"vhost-limits", "limits", R"({"max-queues":7})", "guest"},
      {"federation-upstream", "far", R"({"uri":"amqp://"})", "guest"},
      {"federation-upstream-set", "some", R"([{"upstream":"far"}])", "guest"},
      {"shovel", "mover",
       R"({"src-uri":"amqp://","src-queue":"a","dest-uri":"amqp://","dest-queue":"b"})", "guest"},
      {"shovel-bookmark", "mover",
       R"({"source":"d","since":1,"stream":2,"next":3,"last_arrival":4})"},
  };
  return parameters;
}

Queue& sample_queue(SimBroker& sim, std::string_view name) {
  return static_cast<Queue&>(sim.holder(name));
}

void add_queue(SimBroker& sim, std::string_view name, const TableBuilder& arguments = {}) {
  sim.send(amqp::QueueDeclare{.queue = name, .durable = true, .arguments = arguments.view()});
  sim.settle();
}

/// The body is also its id, and the body's first letter its `type`.
void add_message(SimBroker& sim, std::string_view queue, std::string_view body,
                 const TableBuilder& headers = {}) {
  sim.publish({"", queue},
              {.headers = headers.view(),
               .delivery_mode = 2,
               .message_id = body,
               .type = body.substr(0, 1)},
              body);
}

/// Takes the next message, and requeues it with a note whose error is "it failed".
void fail_next(SimBroker& sim, std::string_view queue, const TableBuilder& note = {}) {
  sim.settle();
  sim.reconnect();  // So that the delivery tag is 1.
  sim.send(amqp::BasicGet{queue});
  sim.publish({"amq.waybill.failure", "1"}, {.headers = note.view()}, "it failed");
  sim.send(amqp::BasicNack{1, false, true});
  sim.settle();
}

Message first_message_of(const store::List& list, store::Store& store) {
  return read_head(store, list.browse({}, 1, IfCold::wait).rows.at(0), IfCold::wait).value();
}

PeekPage page_of(SimBroker& sim, std::string_view queue, State state, bool as_parcels = false) {
  std::optional<PeekPage> page;
  peek(sim.holder(queue), state, {}, {.messages = 10, .body_bytes = 100, .as_parcels = as_parcels},
       [&page](PeekPage found) { page = std::move(found); });
  sim.run_until([&] { return page.has_value(); });
  return std::move(page).value();
}

std::string_view header_text(const Peeked& message, std::string_view name) {
  return find_header(amqp::view_properties(message.properties), name).value_or(amqp::Value()).raw;
}

void add_settings(SimBroker& sim) {
  Broker& broker = sim.broker();
  Definitions::allow_test_clock(broker.store());
  (void)Definitions::note_applied_file(broker.store(), "digest");
  broker.put_vhost("protected", {.protected_from_deletion = true});
  broker.parameters().put({"global", "cluster_name", R"("sample")", "guest"});
  broker.parameters().put({"user-limits", "reader", R"({"max-channels":3})", "guest"});
  for (const Parameter& parameter : sample_parameters()) {
    broker.find_vhost("other")->parameters().put(parameter);
  }
  const access::Scope reads_a{access::Access::read, {{"other"}}, {{"a", ""}}, {{"", ""}}};
  Parameter by_token{"federation-upstream", "near", R"({"uri":"amqp://"})"};
  by_token.set_author({"bearer", std::make_shared<access::Token>(
                                     access::Token{"bearer", {"policymaker"}, {reads_a}})});
  broker.find_vhost("other")->parameters().put(by_token);

  add_queue(sim, "paused");
  add_message(sim, "paused", "waits");
  sample_queue(sim, "paused").pace().pause(kPauseEnds);
  broker.find_vhost("/")->policies().put(Policy::make("cap", "^paused$", "queues", 0,
                                                      TableBuilder().add("max-length", 9).view(),
                                                      Tier::operator_policy)
                                             .value());

  add_queue(sim, "doomed");
  sim.send(amqp::QueueBind{"doomed", "amq.topic", "a"});
  (void)broker.put_vhost("doomed", {}).declare_queue({.name = "inside", .durable = true});
}

void expect_settings(SimBroker& sim) {
  Broker& broker = sim.broker();
  EXPECT_TRUE(Definitions::allows_test_clock(broker.store()));
  EXPECT_FALSE(Definitions::note_applied_file(broker.store(), "digest"));
  EXPECT_TRUE(broker.find_vhost("protected")->info().protected_from_deletion);
  EXPECT_EQ(cluster_name(broker, ""), "sample");
  EXPECT_EQ(user_limit(broker, "reader", kMaxChannels), 3);
  const Vhost& other = *broker.find_vhost("other");
  EXPECT_EQ(vhost_limit(other, kMaxQueues), 7);
  for (const Parameter& parameter : sample_parameters()) {
    EXPECT_THAT(other.parameters().find(parameter.component, parameter.name),
                testing::Pointee(parameter));
  }
  const auto token = other.parameters().find("federation-upstream", "near")->author().token;
  ASSERT_NE(token, nullptr);
  EXPECT_THAT(token->tags, ElementsAre("policymaker"));
  EXPECT_TRUE(token->allows("other", access::Access::read, "ab"));
  EXPECT_FALSE(token->allows("other", access::Access::read, "b"));

  EXPECT_EQ(sim.holder("paused").settings().max_length, 9);
  EXPECT_EQ(sample_queue(sim, "paused").pace().paused_until(), kPauseEnds);
  EXPECT_THAT(sim.drain("paused"), IsEmpty());
}

void expect_work_of_leader(SimBroker& sim) {
  EXPECT_EQ(cluster::history_of(sim.broker().store()).back().epoch, 1);
  EXPECT_EQ(sim.broker().find_vhost("doomed"), nullptr);
  EXPECT_EQ(sim.broker().find_vhost("/")->find_queue("doomed"), nullptr);
  EXPECT_THAT(sim.broker().find_vhost("/")->find_exchange("amq.topic")->bindings(), IsEmpty());
}

/// The key "h" is held, "w" waits for a retry, "b" is back from one, and "r" rests for its rate.
void add_groups(SimBroker& sim) {
  add_queue(sim, "grouped", TableBuilder().add("x-group-by", "type"));
  add_message(sim, "grouped", "h1");
  fail_next(sim, "grouped", TableBuilder().add("x-park", true));
  add_message(sim, "grouped", "w1");
  fail_next(sim, "grouped", TableBuilder().add("x-retry-after", "6h"));
  add_message(sim, "grouped", "b1");
  fail_next(sim, "grouped", TableBuilder().add("x-retry-after", "1s"));
  for (const char* body : {"h2", "w2", "b2"}) add_message(sim, "grouped", body);

  add_queue(sim, "rated", TableBuilder().add("x-group-by", "type").add("x-group-rate", "1/6h"));
  for (const char* body : {"r1", "r2"}) add_message(sim, "rated", body);
  (void)sim.drain("rated");
}

/// The first word of each delivery.
std::vector<std::string> drain_bodies(SimBroker& sim, std::string_view queue) {
  std::vector<std::string> bodies = sim.drain(queue);
  for (std::string& body : bodies) body = body.substr(0, body.find(' '));
  return bodies;
}

void expect_groups(SimBroker& sim) {
  EXPECT_THAT(drain_bodies(sim, "grouped"), ElementsAre("b1", "b2"));
  EXPECT_THAT(drain_bodies(sim, "rated"), IsEmpty());
  sim.advance(6h);
  EXPECT_THAT(drain_bodies(sim, "grouped"), ElementsAre("w1", "w2"));
  EXPECT_THAT(drain_bodies(sim, "rated"), ElementsAre("r2"));
  EXPECT_EQ(header_text(page_of(sim, "grouped", State::parked).items.at(0), "x-last-error"),
            "it failed");
  act(sim.holder("grouped"), {Action::replay}, [](const Acted&) {});
  EXPECT_THAT(drain_bodies(sim, "grouped"), ElementsAre("h1", "h2"));
}

/// An AMQP 1.0 message that was requeued in place, with an error and as `modified` does it.
void add_errors(SimBroker& sim) {
  add_queue(sim, "noted", TableBuilder().add("x-track", "1d"));
  add_message(sim, "noted", "four", TableBuilder().add("x-amqp10-envelope", kDataSectionOfFour));
  fail_next(sim, "noted");
  Queue& noted = sample_queue(sim, "noted");
  noted.error_texts().set_for(noted.lanes().front()->browse({}, 1, IfCold::wait).rows.at(0),
                              {.annotations = std::string(kWhyIsBusy)});
}

void expect_errors(SimBroker& sim) {
  const Queue& noted = sample_queue(sim, "noted");
  const Message stored = first_message_of(*noted.lanes().front(), noted.store());
  EXPECT_EQ(stored.format, Message::Format::amqp10);
  EXPECT_EQ(stored.envelope, kDataSectionOfFour);
  const Peeked shown = page_of(sim, "noted", State::ready).items.at(0);
  EXPECT_EQ(header_text(shown, "x-last-error"), "it failed");
  EXPECT_EQ(header_text(shown, "x-why"), "busy");
  EXPECT_THAT(find_copies(noted.vhost(), "four"),
              ElementsAre(testing::Field(&TracedCopy::state, "ready")));
}

void add_recurring(SimBroker& sim) {
  add_queue(sim, "jobs");
  TableBuilder nightly;
  nightly.add("x-schedule-key", "nightly").add("x-schedule-cron", "@daily");
  add_message(sim, "jobs", "report", nightly.add("x-schedule-zone", "Europe/Berlin"));
}

void expect_recurring(SimBroker& sim) {
  sim.advance(kNextMidnight - sim.now - 1us);
  EXPECT_THAT(sim.drain("jobs"), IsEmpty());
  sim.advance(1us);
  EXPECT_THAT(sim.drain("jobs"), ElementsAre("report"));
  EXPECT_TRUE(sim.holder("jobs").scheduled().cancel("nightly"));
}

/// Retention empties both. Then "stream" gets a message on each side of a block's end.
void add_streams(SimBroker& sim) {
  for (const char* name : {"stream", "emptied"}) {
    add_queue(sim, name, TableBuilder().add("x-queue-type", "stream"));
    sim.put_policy(name, TableBuilder().add("max-age", "1s").view());
  }
  sim.publish({"", "emptied"}, {}, "gone");
  for (int offset = 0; offset < kEndOfBlock; ++offset) sim.publish({"", "stream"}, {}, "gone");
  sim.advance(3s);
  for (const char* name : {"stream", "emptied"}) {
    sim.broker().find_vhost("/")->policies().remove(name);
  }
  sim.settle();
  add_message(sim, "stream", "before");
  sim.advance(10s);
  add_message(sim, "stream", "after");
}

void expect_streams(SimBroker& sim) {
  EXPECT_EQ(sample_queue(sim, "emptied").stream()->next_offset(), 1);
  EXPECT_THAT(page_of(sim, "stream", State::ready).items,
              ElementsAre(testing::Field(&Peeked::offset, kEndOfBlock),
                          testing::Field(&Peeked::offset, kEndOfBlock + 1)));
  const auto between = floor<std::chrono::seconds>(SimBroker::kStartTime + 8s).time_since_epoch();
  TableBuilder since;
  since.add("x-stream-offset", amqp::Timestamp{static_cast<std::uint64_t>(between.count())});
  sim.heard.messages.clear();
  sim.send(amqp::BasicQos{0, 10});
  sim.send(amqp::BasicConsume{.queue = "stream", .consumer_tag = "s", .arguments = since.view()});
  sim.settle();
  EXPECT_THAT(sim.heard.messages, ElementsAre("after"));
  sim.reconnect();
}

/// A delayed message with its schedule key, dedupe key and publish id, as `migrate` brings them.
void add_carried(SimBroker& sim) {
  SimBroker source(99);
  for (SimBroker* end : {&source, &sim}) {
    add_queue(*end, "carried", TableBuilder().add("x-dedup-window", "1d"));
  }
  TableBuilder headers;
  headers.add("x-opt-delivery-delay", 86'400'000)
      .add("x-schedule-key", "far")
      .add("x-publish-id", "far");
  add_message(source, "carried", "parcel", headers);
  source.settle();
  const Peeked parcel = page_of(source, "carried", State::scheduled, true).items.at(0);
  sim.publish({amqp::kHandoverExchange, "carried"}, {.headers = amqp::Table(parcel.parcel)},
              parcel.body);

  const auto hand_over = [&sim](std::string_view what, std::string_view to, std::string_view body) {
    sim.publish({amqp::kHandoverExchange, to},
                {.headers = TableBuilder().add(amqp::header::kHandover, what).view()}, body);
  };
  KeyExport keys(source.holder("carried").vhost(), 0);
  keys.include(sample_queue(source, "carried"));
  std::string read;
  source.run_until([&] { return keys.read(source.broker(), read) == Progress::done; });
  hand_over(amqp::kHandoverOfKeys, "", read);
  for (const auto& [name, lineages] : keys.lineages()) {
    hand_over(amqp::kHandoverOfLineages, name, lineages.encoded());
  }
}

void expect_carried(SimBroker& sim) {
  Holder& carried = sim.holder("carried");
  const Message stored = first_message_of(carried.scheduled().list(), carried.store());
  EXPECT_TRUE(amqp::Table(stored.notes.annotations).find("carried"));
  add_message(sim, "carried", "parcel");
  add_message(sim, "carried", "resent", TableBuilder().add("x-publish-id", "far"));
  add_message(sim, "carried", "fresh");
  EXPECT_THAT(sim.drain("carried"), ElementsAre("fresh"));
  EXPECT_TRUE(carried.scheduled().cancel("far"));
}

}  // namespace

void add_later_features(SimBroker& sim) {
  add_streams(sim);
  add_settings(sim);
  add_groups(sim);
  add_errors(sim);
  add_recurring(sim);
  add_carried(sim);
  sim.settle();
}

void lead_and_die(sim::SimDisk& disk, WallTime now) {
  store::Options options = sim::kTinyOptions;
  options.mirrored = true;
  sim::SimStore process(disk, 0, options);
  cluster::begin_epoch(process.store, 1);
  // It is never run, so what a delete leaves for later turns stays undone.
  Broker broker(process.store, {}, now);
  Definitions::mark_deleted(*broker.find_vhost("/")->find_queue("doomed"));
  broker.delete_vhost(*broker.find_vhost("doomed"));
  process.settle(now);
}

void expect_later_features(SimBroker& sim) {
  sim.settle();
  expect_work_of_leader(sim);
  expect_settings(sim);
  expect_errors(sim);
  expect_streams(sim);
  expect_carried(sim);
  // These move the clock.
  expect_recurring(sim);
  expect_groups(sim);
}

}  // namespace waybill::broker
