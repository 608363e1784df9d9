// One run of `waybill migrate`: what to move, and what is left after that.

#include <algorithm>
#include <optional>
#include <span>

#include "cli/framework/output.h"
#include "cli/framework/signals.h"
#include "cli/migrate/follower.h"
#include "cli/migrate/handover.h"
#include "cli/migrate/report.h"
#include "cli/migrate/stream_copy.h"
#include "wire/amqp091/names.h"

namespace waybill::cli {
namespace {

using namespace std::chrono_literals;
using Holdings = std::vector<Holding>;

/// RabbitMQ samples quorum queues and streams every five seconds, and a busy one later.
constexpr std::chrono::seconds kSamplingWait = 6s;
constexpr std::chrono::seconds kSamplingTimeout = 20s;
constexpr std::chrono::seconds kSurveyPause = 1s;
/// What fires during a pass may land in a queue that has had its turn.
constexpr int kHandoverPassesMax = 3;

class MigrateRun {
 public:
  explicit MigrateRun(const MigrationPlan& plan) : plan_(plan) {}

  int run() {
    const auto api_has = [this](const std::string& queue) {
      return std::ranges::count(look(), queue, &Holding::name) > 0;
    };
    if (!ends_.is_source(api_has)) {
      return fail("the HTTP API is another broker's; give the source's as --from-api");
    }
    const Holdings holdings = look();
    require_named(holdings);
    agree_on_handover();
    require_in_target(holdings);
    return conclude(plan_.follows ? follow() : move_all(holdings));
  }

 private:
  Holdings look() const {
    try {
      return survey(plan_.source_api);
    } catch (const Failure& failure) {
      throw std::runtime_error(fmt::format(
          "cannot see what the source holds; is --from-api its HTTP API? {}", failure.what()));
    }
  }

  [[nodiscard]] bool is_chosen(const Holding& holding) const {
    return plan_.queues.empty() || (!holding.is_exchange && plan_.queues.contains(holding.name));
  }

  void require_named(const Holdings& holdings) const {
    for (const std::string& name : plan_.queues) {
      if (std::ranges::count(holdings, HolderName{false, name}, &Holding::key) == 0) {
        throw std::runtime_error(fmt::format("the source has no queue '{}'", name));
      }
    }
  }

  /// The first keys go with it, so that the target knows them as early as it can.
  void agree_on_handover() {
    no_handover_because_ = why_no_handover_to_target(ends_);
    const bool from_waybill = ends_.source().has_extensions();
    hands_over_ = from_waybill && no_handover_because_.empty() && keys_.carry();
    carrier_.emplace(ends_, hands_over_);
    if (from_waybill && !hands_over_) {
      print_error(fmt::format("only ready messages are moved, as the {}",
                              no_handover_because_.empty()
                                  ? "source is older than 0.2.0"
                                  : "target takes no handover: " + no_handover_because_));
    }
  }

  [[nodiscard]] std::string hindrance(const Holding& holding) const {
    if (!holding.is_stream) return std::string(carrier_->hindrance(holding));
    return no_handover_because_.empty()
               ? ""
               : "the target cannot keep the offsets of a stream: " + no_handover_because_;
  }

  /// Whether it has messages that could go now.
  bool has_cargo(const Holding& holding) {
    if (holding.is_stream) return !holding.surely_empty();
    if (carrier_->hands_over(holding)) return holding.total() > holding.unacked;
    return (!holding.counted || holding.lags || holding.ready > 0) &&
           ends_.ready_in_source(holding.name).value_or(0) > 0;
  }

  bool is_in_target(const Holding& holding) {
    if (!in_target_.contains(holding.key()) && !ends_.target_has(holding)) return false;
    in_target_.insert(holding.key());
    return true;
  }

  /// Throws if the target lacks something that an import would have made.
  void require_in_target(const Holdings& holdings) {
    for (const Holding& holding : holdings) {
      if (is_chosen(holding) && hindrance(holding).empty() && !holding.is_auto_delete &&
          !amqp::is_server_named(holding.name) && has_cargo(holding) && !is_in_target(holding)) {
        throw std::runtime_error(
            fmt::format("the target has no {}; import the definitions first", holding.label()));
      }
    }
  }

  /// Those whose messages can go. It notes why the others' stay.
  Holdings movable(Holdings holdings) {
    std::erase_if(holdings, [this](const Holding& holding) {
      if (!is_chosen(holding)) return true;
      std::string cause = hindrance(holding);
      // One that the target lacks is asked after again only if there is something to put in it.
      const bool may_be_needed = !lacking_.contains(holding.key()) || !holding.surely_empty();
      if (cause.empty() && !(may_be_needed && is_in_target(holding))) {
        lacking_.insert(holding.key());
        cause = amqp::is_server_named(holding.name) ? "it is server-named"
                                                    : "the target does not have it";
      }
      progress_.update(holding, [&](Carried& carried) {
        if (!cause.empty() || lacking_.erase(holding.key()) > 0) carried.stays_because = cause;
      });
      return !cause.empty();
    });
    return holdings;
  }

  void copy_stream(const Holding& stream) {
    if (progress_.ended()) return;
    StreamCopy& copy = streams_.try_emplace(stream.name, ends_).first->second;
    copy.copy(stream);
    // What falls due at the target takes the next offset there, so it has to go last.
    if (copy.is_complete() && hands_over_ && stream.scheduled + stream.parked > 0) {
      carrier_->carry(stream, stream.total());
    }
  }

  Holdings move_all(Holdings holdings) {
    for (int pass = 1;; ++pass) {
      const std::uint64_t before = progress_.moved();
      for (const Holding& holding : movable(holdings)) {
        if (holding.is_stream) {
          copy_stream(holding);
        } else if (!progress_.ended() && has_cargo(holding)) {
          // Publishers at the source must not keep it going for ever.
          carrier_->carry(holding, carrier_->hands_over(holding)
                                       ? (2 * holding.total()) + plan_.window
                                       : UINT64_MAX);
        }
      }
      if (!hands_over_ || progress_.moved() == before || pass == kHandoverPassesMax) break;
      holdings = look();
    }
    return remains();
  }

  Holdings follow() {
    std::optional<Follower> follower(std::in_place, plan_, progress_, hands_over_);
    while (!progress_.ended()) {
      const client::Time began = client::Clock::now();
      try {
        if (auto last = follow_once(*follower)) return std::move(*last);
      } catch (const std::runtime_error& error) {
        progress_.complain(error.what());
      }
      // A survey is work for the source.
      const auto took = ceil<std::chrono::milliseconds>(client::Clock::now() - began);
      progress_.sleep_for(std::clamp<std::chrono::milliseconds>(took, kSurveyPause, 5s));
    }
    follower.reset();
    return remains();
  }

  /// Gives what is left, once that is nothing of what was to go.
  std::optional<Holdings> follow_once(Follower& follower) {
    const std::uint64_t before = progress_.moved();
    Holdings holdings = look();
    Holdings queues = movable(holdings);
    const auto others = std::ranges::partition(queues, &Holding::is_stream);
    follower.follow({others.begin(), others.end()});
    for (const Holding& stream : std::span(queues.begin(), others.begin())) copy_stream(stream);
    if (hands_over_ && client::Clock::now() >= keys_due_) {
      const client::Time began = client::Clock::now();
      keys_.carry();
      keys_due_ = began + (10 * (client::Clock::now() - began));
    }
    for (Holding& holding : holdings) discount_copy(holding);
    status_.print(holdings, progress_.moved());
    const auto is_done = [this](const Holding& one) {
      return !is_chosen(one) || one.surely_empty();
    };
    if (!std::ranges::all_of(holdings, is_done)) return std::nullopt;
    // A survey takes time, in which a message may go from one queue to another.
    holdings = remains();
    const bool is_quiet = std::ranges::all_of(holdings, is_done) && progress_.moved() == before;
    return is_quiet && !progress_.ended() ? std::optional(holdings) : std::nullopt;
  }

  /// A stream that the target has whole counts as carried.
  void discount_copy(Holding& holding) const {
    const auto copy = holding.is_stream ? streams_.find(holding.name) : streams_.end();
    if (copy == streams_.end() || !copy->second.is_complete()) return;
    holding.ready = holding.unacked = 0;
    holding.counted = true;
  }

  /// Waits for samples that were taken after the last move.
  Holdings remains() {
    const client::Time moved_at = client::Clock::now();
    Holdings holdings = look();
    bool settled = std::ranges::none_of(holdings, &Holding::lags);
    for (auto pause = kSamplingWait;
         !settled && !progress_.interrupted() && client::Clock::now() < moved_at + kSamplingTimeout;
         pause = kSurveyPause) {
      std::this_thread::sleep_for(pause);
      holdings = look();
      settled = true;
      for (Holding& holding : holdings) settled &= !holding.lags || check_sample(holding);
    }
    for (Holding& holding : holdings) {
      if (!holding.is_stream || !streams_.contains(holding.name) || progress_.ended()) continue;
      copy_stream(holding);
      discount_copy(holding);
    }
    if (hands_over_ && !progress_.ended()) keys_.carry();
    return holdings;
  }

  /// Corrects it by AMQP's count, which is current. False if it was out of date.
  bool check_sample(Holding& queue) {
    // Asking would put off the `x-expires` of a queue whose messages stay.
    if (queue.is_stream || (queue.ready > 0 && !(is_chosen(queue) && hindrance(queue).empty()))) {
      return queue.counted;
    }
    const std::uint64_t sampled = queue.ready;
    const std::uint64_t ready = ends_.ready_in_source(queue.name).value_or(0);
    queue.ready = std::max(sampled, ready);
    return queue.counted && ready == sampled;
  }

  int conclude(const Holdings& holdings) const {
    print_migration(holdings, progress_.carried(), plan_.as_json);
    if (!hands_over_ && std::ranges::any_of(holdings, &Holding::scheduled) &&
        has_recurring_messages(plan_.source_api)) {
      print_error(
          "recurring messages are not carried: publish them at the target, and cancel them at the "
          "source");
    }
    if (const std::string failure = progress_.failure(); !failure.empty())
      return fail("{}", failure);
    if (progress_.interrupted()) return fail("interrupted; run it again to move the rest");
    if (keys_.has_left_any())
      return fail("not all dedupe keys are carried; mend that, and run this again");
    return std::ranges::all_of(holdings, &Holding::surely_empty)
               ? kExitOk
               : fail("the source still holds messages; keep it running, and run this again{}",
                      plan_.follows ? "" : ", or with --follow");
  }

  const MigrationPlan& plan_;
  MigrationProgress progress_{stop_on_signals()};
  Ends ends_{plan_, progress_};
  KeyCarrier keys_{ends_};
  client::Time keys_due_;
  StatusLine status_;
  std::string no_handover_because_;  ///< To the target.
  bool hands_over_ = false;
  std::optional<Carrier> carrier_;
  std::map<std::string, StreamCopy> streams_;
  std::set<HolderName> in_target_;
  std::set<HolderName> lacking_;
};

}  // namespace

int migrate(const MigrationPlan& plan) { return MigrateRun(plan).run(); }

}  // namespace waybill::cli
