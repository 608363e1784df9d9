#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <deque>

#include "base/log.h"
#include "scenario.h"
#include "sim/require.h"

namespace waybill::model {
namespace {

using namespace std::chrono_literals;
using broker::Action;
using broker::SimBroker;
using sim::require;

/// So long that no step is cut into slices, which the model could not follow.
constexpr std::uint64_t kLongSlices = 100'000;

/// Takes a broker and the model through the same random steps.
///
/// A step whose reads are all in the page cache happens in one turn, so after a power cut the
/// broker must be as the model was after some step, and none before the last that it vouched for.
class Simulation {
 public:
  explicit Simulation(std::uint64_t seed)
      : random_(seed), broker_(seed, {}, SimBroker::kStartTime, kLongSlices) {
    for (std::size_t at = 0; at < model_.rules.size(); ++at) {
      model_.rules[at] = random_rules(random_, at);
    }
    model_.dead_letter_route = random_.next() | random_.next();
    model_.delayed_route = random_.next() | random_.next();
    model_.now = broker_.now;
    by_policy_ = random_.next();
    clock_goes_back_ = random_.percent(30);
    declare(broker_, model_, by_policy_);
    broker_.settle();
    history_ = {{broker_.broker().store().end(), model_}};
  }

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      try {
        take_step();
        if (random_.percent(10)) compare();
      } catch (const sim::PowerCut&) {
        restart(false);
      }
    }
    restart(true);
  }

 private:
  struct Past {
    store::Offset end{};
    Model model;
  };

  struct Confirm {
    bool ack = false;
    std::optional<store::Offset> vouches_for;
  };

  void take_step() {
    pass_time(Duration(random_.below(300)));
    const auto choice = random_.below(200);
    if (choice < 75) return publish();
    if (choice < 100) return get();
    if (choice < 108) return consume();
    if (choice < 140) return answer();
    if (choice < 152) return transact();
    if (choice < 175) return move_clock();
    if (choice < 183) return act();
    if (choice < 187) return change_route();
    if (choice < 191) return change_policy();
    if (choice < 192) return purge();
    if (choice < 194) return lose_connection();
    if (choice < 196) return restart(random_.percent(50));
    broker_.disk.faults.power_fails_at = broker_.disk.steps() + random_.below(40);
  }

  [[nodiscard]] std::uint64_t moves() const { return model_.timers_fired + model_.heads_dropped; }
  [[nodiscard]] std::size_t any_queue() {
    return 2 * random_.below(kQueues / 2) + random_.percent(25);
  }

  /// Lets the broker do what the model has done. Reads may be cold, which spreads the step over
  /// turns, if the order of its moves cannot matter.
  void play(std::uint64_t cold_moves_max, bool may_be_cold = true) {
    model_.settle();
    sim::SimDisk::Faults& faults = broker_.disk.faults;
    const bool cold = may_be_cold && moves() - moves_before_ <= cold_moves_max &&
                      faults.power_fails_at == sim::SimDisk::kNoStep && random_.percent(30);
    moves_before_ = moves();
    const auto said = std::exchange(model_.said, {});
    faults.cold_percent = cold ? 20 : 0;
    if (cold) broker_.settle();
    bool noted = false;
    broker_.on_turn = [&](store::Offset end) {
      if (!std::exchange(noted, true)) history_.push_back({end, model_});
    };
    broker_.turn();
    broker_.on_turn = nullptr;
    if (!confirms_.empty() && confirms_.back().vouches_for == store::Offset{}) {
      confirms_.back().vouches_for = history_.back().end;
    }
    if (cold) vouch(history_.back().end);
    if (cold) broker_.settle();
    broker_.catch_up();
    faults.cold_percent = 0;

    const auto heard = std::exchange(broker_.heard.messages, {});
    require(heard == said, "the client got {} in place of {}", heard, said);
    require(broker_.next_turn() <= model_.next_due(), "the broker would sleep too long");
    check_confirms();
  }

  void check_confirms() {
    for (const auto& heard = broker_.heard.confirms; confirmed_ < heard.size(); ++confirmed_) {
      const Confirm& due = confirms_.at(confirmed_);
      require(heard[confirmed_] == due.ack, "a publish is {}", due.ack ? "nacked" : "not nacked");
      if (due.vouches_for) vouch(*due.vouches_for);
    }
  }

  void vouch(store::Offset end) {
    while (history_.size() > 1 && history_[1].end <= end) history_.pop_front();
  }

  void forget_connection() {
    confirms_.clear();
    confirmed_ = last_tag_ = last_transacted_tag_ = 0;
  }

  void pass_time(Duration span) {
    model_.set_clock(broker_.now += span);
    latest_ = std::max(latest_, broker_.now);
    if (model_.next_due() <= model_.now || span < 0s) play(1);
  }

  void move_clock() {
    const auto choice = random_.below(40);
    if (choice == 0) return pass_time(1h);
    if (choice < 3 && clock_goes_back_) {
      ++generation_;
      return pass_time(choice == 1 ? -1h : -3000ms);
    }
    if (choice < 20 || model_.next_due() > model_.now + 10s) {
      return pass_time(Duration(random_.below(3'000'000)));
    }
    pass_time(model_.next_due() - model_.now - 1us);
    play(0);
    compare();
    pass_time(1us);
  }

  Outcome publish_on(std::uint16_t channel, Model& model) {
    const Publish publish = random_publish(random_, ++published_, generation_);
    send(broker_, publish, channel);
    return model.publish(publish);
  }

  void publish() {
    const Outcome outcome = publish_on(SimBroker::kConfirmed, model_);
    confirms_.push_back({!outcome.nacked});
    if (outcome.durable) confirms_.back().vouches_for.emplace();
    play(1);
  }

  void get() {
    const auto queue = any_queue();
    const bool no_ack = random_.percent(20);
    broker_.send(amqp::BasicGet{name_of_holder(queue), no_ack});
    last_tag_ += model_.deliver(queue, no_ack ? std::nullopt : std::optional(last_tag_ + 1));
    play(0);
  }

  void consume() {
    const auto queue = any_queue();
    auto prefetch = static_cast<std::uint16_t>(random_.between(1, 5));
    broker_.send(amqp::BasicQos{0, prefetch});
    broker_.send(amqp::BasicConsume{name_of_holder(queue), "consumer"});
    for (; prefetch > 0; --prefetch) last_tag_ += model_.deliver(queue, last_tag_ + 1);
    play(0, false);
    broker_.send(amqp::BasicCancel{"consumer"});
    play(0, false);
  }

  /// Answers the last of `tags`, or all of them.
  void answer(std::vector<std::uint64_t> tags, std::uint64_t tag, std::uint16_t channel) {
    const auto choice = random_.below(10);
    const bool multiple = choice < 6 && random_.percent(30);
    if (!multiple) tags = {tags.back()};
    if (choice < 3) {
      broker_.send(amqp::BasicAck{tag, multiple}, channel);
      return model_.ack(tags);
    }
    const bool requeue = random_.percent(75);
    choice < 6 ? broker_.send(amqp::BasicNack{tag, multiple, requeue}, channel)
               : broker_.send(amqp::BasicReject{tag, requeue}, channel);
    const Return nack = requeue ? Return::nack : Return::nack_without_requeue;
    const Return reject = requeue ? Return::reject : Return::reject_without_requeue;
    model_.give_back(tags, choice < 6 ? nack : reject);
  }

  void answer() {
    auto tags = model_.unacked();
    if (tags.empty()) return;
    if (random_.percent(4)) {
      broker_.send(amqp::BasicRecover{true});
      model_.give_back(tags, Return::closed);
    } else {
      tags.resize(random_.between(1, tags.size()));
      answer(tags, tags.back(), SimBroker::kConfirmed);
    }
    play(1);
  }

  void transact() {
    constexpr auto channel = SimBroker::kTransacted;
    constexpr std::uint64_t kOwnTag = ~0ULL;
    if (random_.percent(20)) {
      Model discarded = model_;
      publish_on(channel, discarded);
      broker_.send(amqp::TxRollback{}, channel);
    }
    const auto queue = any_queue();
    broker_.send(amqp::BasicGet{name_of_holder(queue)}, channel);
    const bool got = model_.deliver(queue, kOwnTag);
    bool refused = false;
    for (auto left = random_.below(4); left > 0; --left) {
      refused |= publish_on(channel, model_).met_full_queue;
    }
    if (got) answer({kOwnTag}, ++last_transacted_tag_, channel);
    broker_.send(amqp::TxCommit{}, channel);
    const auto commits = broker_.heard.commits;
    play(0);
    require(broker_.heard.commits == commits + !refused, "a commit has the wrong outcome");
    if (refused) last_transacted_tag_ = 0;
    if (!refused) vouch(history_.back().end);
  }

  void act() {
    const auto choice = random_.below(10);
    const Action action = choice < 7   ? Action::replay
                          : choice < 8 ? Action::discard
                                       : Action::replay_dead_letters;
    const auto holder = choice < 8 ? random_.below(kQueues + 1) : any_queue() | 1U;
    const auto count = std::make_shared<std::optional<std::uint64_t>>();
    broker::act(broker_.holder(name_of_holder(holder)),
                {.action = action,
                 .state = choice < 8 ? State::parked : State::ready,
                 .may_write = [](const broker::Holder&, std::string_view) { return true; }},
                [count](const broker::Acted& acted) { *count = acted.count; });
    const auto expected = model_.act(holder, action);
    play(0);
    broker_.run_until([&] { return count->has_value(); });
    require(*count == expected, "acted on {} messages, not {}", **count, expected);
    vouch(history_.back().end);
  }

  void change_route() {
    const auto queue = random_.below(kQueues);
    const bool bound = random_.percent(65);
    if (queue % 2 == 0 && random_.percent(60)) {
      set_delayed_route(broker_, queue, model_.delayed_route[queue] = bound);
    } else {
      set_dead_letter_route(broker_, queue, model_.dead_letter_route[queue] = bound);
    }
    play(0);
  }

  [[nodiscard]] bool drops_and_expires(std::size_t queue, const Rules& rules) const {
    Model tried = model_;
    tried.rules[queue] = rules;
    const bool expires = tried.next_due() <= tried.now;
    tried.settle();
    return expires && tried.heads_dropped != model_.heads_dropped;
  }

  void change_policy() {
    const auto queue = random_.below(kQueues);
    if (!by_policy_[queue]) return;
    Rules& rules = model_.rules[queue];
    Rules next = random_rules(random_, queue);
    std::tie(next.quorum, next.max_priority, next.dedupe) =
        std::tie(rules.quorum, rules.max_priority, rules.dedupe);
    if (rules.waits()) ever_waited_.set(queue);
    if (clock_goes_back_ || ever_waited_[queue]) next.ttl = rules.ttl;
    // Whether new limits drop or expire first is not promised, and the survivors would differ.
    if (drops_and_expires(queue, next)) next.ttl = rules.ttl;
    rules = next;
    broker_.put_policy(name_of_holder(queue), settings_of(rules, queue, "").view());
    play(1);
  }

  void purge() {
    const auto queue = any_queue();
    broker_.send(amqp::QueuePurge{name_of_holder(queue)});
    model_.purge(queue);
    play(0);
  }

  void lose_connection() {
    broker_.reconnect();
    forget_connection();
    model_.give_back(model_.unacked(), Return::lost);
    play(0, false);
  }

  void restart(bool clean) {
    broker_.on_turn = nullptr;
    check_confirms();
    // The power may have failed in a job whose end the broker has not heard of yet.
    clean &= broker_.disk.steps() <= broker_.disk.faults.power_fails_at;
    const bool power_failed = !clean && random_.percent(80);
    broker_.disk.faults = {};
    clean ? broker_.stop() : broker_.crash();
    if (power_failed) broker_.disk.power_on();
    broker_.now = latest_ += Duration(random_.between(1, random_.percent(50) ? 10 : 10'000'000));
    broker_.heard.messages.clear();
    broker_.start();
    forget_connection();

    while (!history_.empty() && history_.back().end > broker_.recovered_end()) history_.pop_back();
    require(!history_.empty(), "what the broker vouched for is lost");
    model_ = history_.back().model;
    model_.set_clock(broker_.now);
    model_.restart(clean);
    history_ = {{broker_.broker().store().end(), model_}};
    // What fell due meanwhile keeps its order even if reads are cold.
    const auto dropped = model_.heads_dropped;
    model_.settle();
    play(~0ULL, dropped == model_.heads_dropped);
    compare();
  }

  void compare() {
    for (std::size_t holder = 0; holder <= kQueues; ++holder) {
      for (const State state : {State::ready, State::scheduled, State::parked}) {
        const auto found = broker_.peek(broker_.holder(name_of_holder(holder)), state);
        const auto expected = model_.peek(holder, state);
        require(found == expected, "area {} of {} has {} in place of {}", static_cast<int>(state),
                name_of_holder(holder), found, expected);
      }
    }
  }

  sim::Random random_;
  SimBroker broker_;
  Model model_;
  std::deque<Past> history_;  ///< From the last step that the broker has vouched for.
  std::vector<Confirm> confirms_;
  WallTime latest_ = broker_.now;
  Queues by_policy_;
  Queues ever_waited_;
  bool clock_goes_back_ = false;
  std::uint64_t generation_ = 0;
  std::uint64_t published_ = 0;
  std::uint64_t confirmed_ = 0;
  std::uint64_t last_tag_ = 0;
  std::uint64_t last_transacted_tag_ = 0;
  std::uint64_t moves_before_ = 0;
};

TEST(Simulation, LosesNothingAndHasNothingEarlyLateOrInTwoPlaces) {
  log::configure(log::Level::warn, log::Format::text);
  const sim::Seeds seeds = sim::seeds(40);
  std::uint64_t undecided = 0;
  for (auto seed = seeds.first; seed < seeds.end; ++seed) {
    try {
      Simulation(seed).run(500);
    } catch (const Undecided&) {
      ++undecided;
    } catch (const std::exception& error) {
      ADD_FAILURE() << "seed " << seed << ": " << error.what();
    }
  }
  RecordProperty("undecided", static_cast<int>(undecided));
  EXPECT_LE(undecided, 1 + (seeds.end - seeds.first) / 10) << "too many runs were cut short";
}

}  // namespace
}  // namespace waybill::model
