// A grouped queue against a model, with a cache so small that most keys have to be read back.

#include <gtest/gtest.h>

#include <map>

#include "broker/groups/group_listing.h"
#include "broker/groups/groups.h"
#include "sim/require.h"
#include "sim_broker.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

/// What each key's messages are doing, in the order in which they first became ready.
class GroupModel {
 public:
  enum class Doing : std::uint8_t { ready, taken, retrying, parked };
  struct Entry {
    std::string body;
    WallTime expires_at = kNever;
    Doing doing = Doing::ready;
    WallTime retry_at;
    bool was_delivered = false;
  };
  using Entries = std::vector<Entry>;

  std::uint64_t concurrency = 1;
  std::map<std::string, Entries> keys;

  [[nodiscard]] static std::uint64_t count(const Entries& entries, Doing doing) {
    return static_cast<std::uint64_t>(std::ranges::count(entries, doing, &Entry::doing));
  }
  [[nodiscard]] bool may_go(const std::string& key) const {
    const Entries& entries = keys.at(key);
    const std::uint64_t ready = count(entries, Doing::ready);
    return ready > 0 && (key.empty() || concurrency == 0 || entries.size() - ready < concurrency);
  }
  [[nodiscard]] Entry& find(const std::string& body) {
    return *std::ranges::find(keys.at(key_of(body)), body, &Entry::body);
  }
  [[nodiscard]] static std::string key_of(const std::string& body) {
    return body.substr(0, body.find('-'));
  }

  void change(Doing from, Doing to) {
    for (auto& [key, entries] : keys) {
      for (Entry& entry : entries) entry.doing = entry.doing == from ? to : entry.doing;
    }
  }
  template <typename Gone>
  void erase_if(const Gone& is_gone) {
    for (auto& [key, entries] : keys) std::erase_if(entries, is_gone);
  }
  void set_time(WallTime now) {
    for (auto& [key, entries] : keys) {
      for (Entry& entry : entries) {
        if (entry.doing == Doing::retrying && entry.retry_at <= now) entry.doing = Doing::ready;
      }
    }
    erase_if([now](const Entry& entry) {
      return entry.expires_at <= now && entry.doing == Doing::ready;
    });
  }
};

class GroupedRun {
  using Doing = GroupModel::Doing;

 public:
  explicit GroupedRun(std::uint64_t seed)
      : random_(seed), sim_(seed, {}, SimBroker::kStartTime, random_.percent(50) ? 1 : 100) {
    sim_.disk.faults.cold_percent = random_.percent(50) ? 10 : 0;
    sim_.send(
        amqp::QueueDeclare{.queue = "q",
                           .durable = true,
                           .arguments = amqp::TableBuilder().add("x-max-priority", 2).view()});
    sim_.settle();
    change_policy();
  }

  void step() {
    const auto choice = random_.below(100);
    if (choice < 25) {
      for (auto count = random_.between(1, 8); count > 0; --count) publish();
    } else if (choice < 60) {
      get();
    } else if (choice < 85) {
      answer();
    } else if (choice < 89) {
      sim_.advance(std::chrono::seconds(1));
    } else if (choice < 91) {
      act_on_parked(random_.percent(70));
    } else if (choice < 93) {
      change_policy();
    } else if (choice < 96) {
      start_again();
    } else if (choice < 99) {
      check_listing();
    } else {
      purge();
    }
    model_.set_time(sim_.now);
  }

  [[nodiscard]] std::uint64_t deliveries() const { return deliveries_; }

 private:
  [[nodiscard]] Queue& queue() const { return static_cast<Queue&>(sim_.holder("q")); }

  void publish() {
    const auto number = random_.below(key_count_ + 1);
    const std::string key = number == 0 ? "" : fmt::format("k{}", number);
    GroupModel::Entry entry{fmt::format("{}-{}", key, ++published_)};
    const auto headers = amqp::TableBuilder().add("k", key);
    amqp::Properties properties{.headers = headers.view(),
                                .delivery_mode = 2,
                                .priority = static_cast<std::uint8_t>(random_.below(3)),
                                .correlation_id = key};
    if (random_.percent(10)) {
      properties.expiration = "1500";
      entry.expires_at = sim_.now + std::chrono::milliseconds(1500);
    }
    sim_.publish({"", "q"}, properties,
                 entry.body + std::string(random_.percent(10) ? 300 : 0, '.'));
    model_.keys[key].push_back(entry);
  }

  void get() {
    sim_.catch_up();
    sim_.heard.messages.clear();
    sim_.send(amqp::BasicGet{"q"});
    sim_.catch_up();
    if (sim_.heard.messages.empty()) {
      for (const auto& [key, entries] : model_.keys) {
        sim::require(!model_.may_go(key), "the key '{}' is held back", key);
      }
      return;
    }
    const std::string heard = sim_.heard.messages.front();
    const std::string body = heard.substr(0, heard.find(' '));
    const std::string key = GroupModel::key_of(body);
    sim::require(model_.may_go(key), "{} may not go", body);
    auto& first = *std::ranges::find(model_.keys[key], Doing::ready, &GroupModel::Entry::doing);
    sim::require(first.body == body, "{} has overtaken {}", body, first.body);
    sim::require(!first.was_delivered || heard.find(" again") != std::string::npos,
                 "{} is not flagged", body);
    first.doing = Doing::taken;
    first.was_delivered = true;
    held_.emplace_back(++tags_, body);
    ++deliveries_;
  }

  void send_note(std::uint64_t tag, const amqp::TableBuilder& headers) {
    sim_.publish({amqp::kFailureExchange, std::to_string(tag)}, {.headers = headers.view()},
                 fmt::format("error {}", tag));
  }

  void answer() {
    if (held_.empty()) return;
    std::swap(random_.pick(held_), held_.back());
    const auto [tag, body] = held_.back();
    held_.pop_back();
    GroupModel::Entry& entry = model_.find(body);
    const auto choice = random_.below(10);
    if (choice < 5 || entry.expires_at != kNever) {
      choice % 2 == 0 ? sim_.send(amqp::BasicAck{tag}) : sim_.send(amqp::BasicReject{tag, false});
      return model_.erase_if([gone = body](const auto& one) { return one.body == gone; });
    }
    entry.doing = choice < 7 ? Doing::ready : choice < 9 ? Doing::retrying : Doing::parked;
    const auto wait = static_cast<std::int64_t>(random_.between(1, 3000));
    entry.retry_at = sim_.now + std::chrono::milliseconds(wait);
    if (entry.doing == Doing::retrying)
      send_note(tag, amqp::TableBuilder().add("x-retry-after", wait));
    if (entry.doing == Doing::parked) send_note(tag, amqp::TableBuilder().add("x-park", true));
    if (choice == 6) send_note(tag, {});
    sim_.send(amqp::BasicReject{tag, true});
  }

  void act_on_parked(bool replays) {
    sim_.settle();
    ParkedMessages& parked = queue().parked();
    while (parked.tally().count > 0) {
      const Row row = parked.list().browse({}, 1, IfCold::wait).rows.at(0);
      const Message message = *read_head(queue().store(), row, IfCold::wait);
      replays ? (void)queue().replay(row, message) : parked.discard(row, message);
    }
    for (auto& [key, entries] : model_.keys) {
      for (auto& entry : entries) entry.was_delivered &= entry.doing != Doing::parked;
    }
    if (replays) return model_.change(Doing::parked, Doing::ready);
    model_.erase_if([](const auto& entry) { return entry.doing == Doing::parked; });
  }

  /// Both places have the same key, so only the index changes.
  void change_policy() {
    sim_.catch_up();
    if (random_.percent(30))
      sim_.put_policy("q", amqp::TableBuilder().add("max-length", 1'000'000).view());
    model_.concurrency = random_.percent(50) ? 1 : random_.below(4);
    sim_.put_policy("q",
                    amqp::TableBuilder()
                        .add("group-by", random_.percent(50) ? "header:k" : "correlation_id")
                        .add("group-concurrency", static_cast<std::int64_t>(model_.concurrency))
                        .add("group-on-park", "hold")
                        .view());
    sim_.run_until([this] { return !queue().vhost().policies().is_spreading(); });
  }

  void start_again() {
    const auto choice = random_.below(3);
    sim_.catch_up();
    // Only so far that all is safe: the index may still be in the making.
    store::Store& store = sim_.broker().store();
    sim_.run_until([&, end = store.request_sync()] { return store.commit_offset() >= end; });
    if (choice == 0) {
      sim_.reconnect();
    } else {
      choice == 1 ? sim_.stop() : sim_.crash();
      sim_.start();
    }
    sim_.settle();
    model_.change(Doing::taken, Doing::ready);
    held_.clear();
    tags_ = 0;
  }

  void purge() {
    sim_.send(amqp::QueuePurge{"q"});
    model_.erase_if([](const auto& entry) {
      return entry.doing == Doing::ready || entry.doing == Doing::retrying;
    });
  }

  void check_listing() {
    sim_.settle();
    std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> listed;
    std::optional<GroupPage> page = GroupPage{};
    do {
      const GroupQuery query{std::exchange(page, std::nullopt)->next, 7, std::nullopt, 1000};
      list_groups(queue(), query, [&page](GroupPage found) { page = std::move(found); });
      sim_.run_until([&page] { return page.has_value(); });
      for (const ListedGroup& group : page->items) {
        sim::require(listed.try_emplace(group.key, group.ready, group.out).second, "listed twice");
      }
    } while (page->next);
    std::uint64_t held_keys = 0;
    for (const auto& [key, entries] : model_.keys) {
      if (key.empty() || entries.empty()) continue;
      const std::uint64_t ready = GroupModel::count(entries, Doing::ready);
      const auto found = listed.extract(key);
      sim::require(found && found.mapped() == std::pair(ready, entries.size() - ready),
                   "the key '{}' is listed wrongly", key);
      held_keys += GroupModel::count(entries, Doing::parked) > 0 ? 1 : 0;
    }
    sim::require(listed.empty(), "a finished key is listed");
    sim::require(queue().groups()->held_keys() == held_keys, "held keys are miscounted");
  }

  sim::Random random_;
  SimBroker sim_;
  GroupModel model_;
  std::uint64_t key_count_ = random_.percent(50) ? random_.between(1, 4) : random_.between(5, 400);
  std::vector<std::pair<std::uint64_t, std::string>> held_;
  std::uint64_t tags_ = 0;
  std::uint64_t published_ = 0;
  std::uint64_t deliveries_ = 0;
};

TEST(Groups, KeepEachKeysOrderAndLimitAndHoldNoneBack) {
  const sim::Seeds seeds = sim::seeds(20);
  std::uint64_t deliveries = 0;
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    GroupedRun run(seed);
    int step = 0;
    try {
      for (; step < 600; ++step) run.step();
    } catch (const std::exception& error) {
      ADD_FAILURE() << "seed " << seed << ", step " << step << ": " << error.what();
    }
    deliveries += run.deliveries();
  }
  EXPECT_GT(deliveries, 50 * (seeds.end - seeds.first));
}

}  // namespace
}  // namespace waybill::broker
