#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "library/client/channel.h"
#include "library/client/retrier.h"
#include "waybill/consumer.h"

namespace waybill::client {

/// One subscription: hands deliveries to other threads, and carries out their verdicts.
class ConsumeChannel : public Channel, public std::enable_shared_from_this<ConsumeChannel> {
 public:
  /// Throws `std::invalid_argument`.
  ConsumeChannel(Session& session, std::string queue, const ConsumerOptions& options);

  // These are safe on any thread but the connection's.

  /// Blocks until the broker has accepted the subscription. Throws `Error`.
  void start();
  /// Blocks for the next delivery. Empty at the deadline, and after `stop_taking`.
  [[nodiscard]] std::optional<Envelope> take(Time deadline = kNever);
  /// Never blocks.
  void answer(Envelope&& envelope, Verdict verdict);
  void stop_taking();
  /// Blocks until the broker has the verdicts so far, or is lost. What has none goes back.
  void finish();

 private:
  enum class Reply : std::uint8_t { ack, discard, retry, requeue };
  struct Acknowledgement {
    std::uint64_t tag = 0;
    std::uint64_t epoch = 0;
  };
  struct Withheld {
    std::uint64_t tag = 0;
    Reply kind{};
    FailureNote note;
  };
  struct Setback {
    Envelope envelope;
    Verdict verdict{};
  };

  void on_open() override;
  void on_close(const Closure& closure) override;
  void on_method(amqp::MethodId id, std::string_view payload) override;
  void on_content(Content& content) override;
  Time work(Time now) override;

  void fail_start(const Error& error);
  /// Gives the workers what has arrived, and takes their verdicts.
  void exchange_with_workers(Time now);
  void carry_out(Setback setback, Time now);
  void retry(Envelope envelope, Time now);
  void give_up(Envelope envelope);
  void copy(Envelope envelope);
  void on_copied(Envelope envelope, const Outcome& outcome);
  void reply(std::uint64_t tag, Reply kind, const FailureNote& note = {});
  /// Whether a reply may go now without letting in a delivery past the limit.
  bool make_room_for(Reply kind);
  void unsubscribe();
  /// Returns whether every earlier tag has been answered too.
  bool note_answered(std::uint64_t tag);
  Time wind_down(Time now);

  const std::string queue_;
  const ConsumerOptions options_;
  std::string arguments_;

  std::mutex mutex_;
  std::condition_variable has_ready_;
  std::deque<Envelope> ready_;
  std::vector<Acknowledgement> done_;
  std::vector<Setback> setbacks_;
  bool stopped_ = false;
  /// When the connection's thread will come for verdicts unasked, which lets them gather.
  Time collect_at_ = kNever;

  // The rest belongs to the connection's thread.
  Retrier retrier_;
  std::optional<std::promise<void>> started_{std::in_place};
  Time start_by_ = kNever;
  std::optional<std::promise<void>> finished_;
  Time finish_by_ = kNever;
  std::uint64_t epoch_ = 0;
  amqp::BasicDeliver arriving_;
  std::vector<Envelope> arrived_;
  std::vector<Acknowledgement> collected_;
  std::multimap<Time, Envelope> held_;
  std::size_t copies_pending_ = 0;
  std::uint64_t highest_answered_ = 0;
  std::set<std::uint64_t> unanswered_below_;
  /// One ack at the end of the turn covers every tag up to this; zero if none is owed.
  std::uint64_t ack_through_ = 0;
  bool subscribed_ = false;
  std::uint64_t deliveries_left_;
  /// Each reply lets another delivery in, so near the limit it lowers the prefetch or is withheld.
  std::uint64_t replies_left_ = 0;
  std::uint16_t prefetch_ = 0;
  std::vector<Withheld> withheld_;
  std::string last_complaint_;
};

}  // namespace waybill::client
