#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "library/client/channel.h"
#include "library/client/outgoing.h"
#include "library/client/ttl_ladder.h"
#include "waybill/publisher.h"

namespace waybill::client {

/// Publishes in order on one channel in confirm mode, and gives each message one outcome.
///
/// A broker refuses a message by closing the channel, without saying which it was or what became
/// of the others. So a message that is doubtful, such as the first for its exchange, travels alone.
/// If the channel closes on several, each is sent again alone until the culprit is found.
class PublishChannel : public Channel, public std::enable_shared_from_this<PublishChannel> {
 public:
  PublishChannel(Session& session, const PublisherOptions& options);

  // These are safe on any thread. They block as `Publisher`'s calls do.

  /// Adds a fresh `x-publish-id` to `headers` if it is needed.
  void add_publish_id(amqp::TableBuilder& headers);
  void submit(const Draft& draft, OnOutcome on_outcome);
  /// Reports `outcome` in its turn, on the connection's thread.
  void refuse(Outcome outcome, OnOutcome on_outcome);
  void flush();
  /// As `flush`, and also waits for whatever the callbacks publish.
  void drain();

 private:
  using Sequence = std::uint64_t;
  enum class Stage : std::uint8_t { waiting, in_flight, settled };

  struct Entry {
    Outgoing message;
    OnOutcome on_outcome;
    std::unique_ptr<Outcome> refusal;
    Time deadline{};
    Stage stage = Stage::waiting;
  };

  void on_open() override;
  void on_close(const Closure& closure) override;
  void on_method(amqp::MethodId id, std::string_view payload) override;
  void on_content(Content& returned) override;
  Time work(Time now) override;

  void enqueue(Entry entry);
  void take_submitted(Time now);
  /// Returns whether it stopped only to let others have a turn.
  bool send_waiting();
  /// False if the entry, and so all behind it, must wait.
  bool try_send(Entry& entry);
  bool has_ladder_steps(Entry& entry, const TtlLadder::Trip& trip);
  void on_ladder_steps(Sequence sequence, const Topology::Answer& answer);
  [[nodiscard]] bool is_doubtful(const Outgoing& message) const;
  void on_confirm(std::uint64_t tag, bool multiple, const Outcome& outcome);
  void blame(Entry& culprit, const Closure& closure);
  void answer(Entry& entry, const Outcome& outcome);
  void settle(Entry& entry, const Outcome& outcome);
  /// Times out what is overdue, and frees the window.
  void release_settled(Time now);
  /// Null if it has left the window.
  Entry* find(Sequence sequence);
  Entry* find_in_flight(Sequence sequence);

  const PublisherOptions options_;
  const std::string id_prefix_;
  std::atomic<std::uint64_t> ids_issued_ = 0;

  std::mutex mutex_;
  std::condition_variable released_;
  std::vector<Entry> submitted_;
  Sequence submitted_count_ = 0;
  Sequence released_count_ = 0;
  std::size_t window_bytes_used_ = 0;

  // The rest belongs to the connection's thread.
  std::vector<Entry> taken_;
  std::deque<Entry> window_;
  Sequence first_ = 0;
  Sequence next_to_send_ = 0;
  /// Returns come in the order of the publishes, so the search for the next starts here.
  Sequence next_returnable_ = 0;
  /// Where the window ended when a message was last sent.
  Sequence waiting_at_last_send_ = 0;
  /// Entries before this one may be what closed the channel.
  Sequence suspects_end_ = 0;
  /// The entry of each delivery tag from `first_tag_` on.
  std::deque<Sequence> sent_;
  std::uint64_t first_tag_ = 1;
  std::size_t in_flight_ = 0;
  /// Whether to close the channel once nothing is in flight. A RabbitMQ 3 channel that has first
  /// met a quorum queue during an election nacks that queue's messages for ever.
  bool renewing_ = false;
  Time opened_at_{};
  bool alone_ = false;
  bool declaring_ = false;
  Outcome return_outcome_;
  TtlLadder ttl_ladder_;

  // What the broker has been seen to accept.
  std::set<std::string, std::less<>> proven_exchanges_;
  std::string proven_user_id_;
  std::size_t proven_body_bytes_ = 64 << 10;
};

}  // namespace waybill::client
