#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/history/trace.h"
#include "broker/queues/failure_note.h"
#include "broker/scheduler.h"

namespace waybill::broker {

/// The errors of one queue that cannot go in a message's header: that of a message which keeps its
/// place, and so is not written again, and those of its traces. Each is a message of its own, found
/// by a key. From time to time, those that are no longer needed are removed.
class ErrorTexts final : public Task {
 public:
  explicit ErrorTexts(Queue& queue);

  void set_for(const Row& message, FailureNote note);
  /// As `FailureNote::encode` gives it.
  [[nodiscard]] store::LookUp<std::string> of_message(MessageId id, IfCold if_cold) const;

  /// For the events of this instant. Requires `x-track`.
  void set_for(TraceKey trace, std::string_view error);
  /// It may wait for the disk.
  [[nodiscard]] std::string of_event(TraceKey trace, WallTime at) const;

  void close();
  [[nodiscard]] Progress run() override;

 private:
  [[nodiscard]] store::KeyHash key_of(MessageId message) const;
  [[nodiscard]] store::KeyHash key_of(TraceKey trace, WallTime at) const;
  [[nodiscard]] store::LookUp<Row> find(store::KeyHash key, IfCold if_cold) const;
  [[nodiscard]] store::LookUp<std::string> read(store::KeyHash key, IfCold if_cold) const;
  [[nodiscard]] bool is_congested() const;
  void put(store::KeyHash key, std::int64_t stamp, bool durable, std::string_view error);
  [[nodiscard]] bool is_needed(const Row& text) const;
  void plan_review();

  Queue& queue_;
  store::List& list_;  ///< A stamp is when a text lapses, or else minus the id of its message.
  Place reviewed_to_;
  std::uint64_t count_after_review_ = 0;
};

/// What a failure note said of the return or reject that led to an event. Empty if none did.
[[nodiscard]] std::string error_of(const TraceEvent& event, std::string_view message_id);

/// The error that is kept beside a message in a lane, if any. Make it before the message is read,
/// since a read ends the views of the one before.
class LastError {
 public:
  LastError() = default;
  LastError(const Queue& queue, const Row& row, IfCold if_cold);

  [[nodiscard]] bool is_deferred() const { return deferred_; }
  /// Puts it in the message's headers, with any annotations, for as long as this lives.
  void add_to(Message& message);

 private:
  std::optional<FailureNote> note_;
  Message::Edited edited_;
  bool deferred_ = false;
};

}  // namespace waybill::broker
