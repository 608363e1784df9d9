#pragma once

#include <string>

#include "broker/queues/consumer.h"
#include "broker/scheduler.h"

namespace waybill::broker {

class LastError;

/// Hands a queue's ready messages to its consumers, and drops what is over its length limit. For
/// a stream, it runs the `Readers`.
class Dispatcher final : public Task {
 public:
  enum class Outcome : std::uint8_t {
    taken,
    empty,
    more,     ///< Stopped to let others run.
    waiting,  ///< Try again on a later turn.
  };

  /// The message that goes next.
  struct Front {
    const Row* row = nullptr;
    bool was_delivered = false;
    Outcome otherwise = Outcome::empty;  ///< Why there is no row.
  };

  explicit Dispatcher(Queue& queue);

  [[nodiscard]] const Consumers& consumers() const { return consumers_; }
  /// That of a stream must then be added to its `Readers`.
  [[nodiscard]] Result<> attach(Consumer& consumer);
  /// Leaves an auto-delete queue in place: see `Vhost::detach`.
  void detach(Consumer& consumer);
  /// Says that a consumer may have room again.
  void resume(Consumer& consumer);

  /// Hands the next message to `consumer`, whether or not that is attached.
  [[nodiscard]] Outcome take(Consumer& consumer);
  /// Gives a new transient message straight to a consumer that sends no acks, if nothing would come
  /// of storing it first. False if it has to be stored.
  [[nodiscard]] bool pass_through(const Message& message) {
    return consumers_.any_in_turn() && !is_scheduled() && offer_unstored(message);
  }
  /// Whether the next message cannot be taken until some fault is put right.
  [[nodiscard]] bool withholds() const;

  /// Says that there may be something to deliver or to drop.
  void wake();
  /// The same, where that must happen before the next message is looked at.
  void hurry();
  /// Call it when a message has become ready, which may put the queue over its limit.
  void on_grown();
  /// Between these two, nothing is delivered, so that a message on its way back is not overtaken.
  void expect_return() { ++returns_expected_; }
  void end_return() {
    if (--returns_expected_ == 0) on_grown();
  }
  [[nodiscard]] bool expects_returns() const { return returns_expected_ > 0; }
  /// For a queue that is deleted: tells one consumer so. False if none is left.
  bool dismiss_any();

  void count_delivery(const Consumer& consumer, const Message& message);
  [[gnu::noinline]] void park_damaged(const Row& row);

  [[nodiscard]] Progress run() override;

 private:
  [[nodiscard, gnu::noinline]] Progress run_readers();
  [[gnu::noinline]] void tell_demand();
  [[nodiscard]] store::List* next_lane() const;
  [[nodiscard]] store::List& lane_to_trim() const;
  [[nodiscard]] Front next_front() const;
  [[nodiscard]] bool offer_unstored(const Message& message);
  /// `Outcome::more` if the front message has been ended instead.
  [[nodiscard]] Outcome take_front(const Front& front, Consumer& consumer, LastError* error);
  [[nodiscard, gnu::noinline]] Outcome take_front_with_error(const Front& front,
                                                             Consumer& consumer);
  void hand_over(Consumer& consumer, Delivery& delivery, Message& message, bool redelivered);
  void take_from_lane(const Row& row, bool no_ack);
  /// `properties` is where the new ones are kept.
  [[gnu::noinline]] void tell_ttl_left(const Delivery& delivery, Message& message,
                                       std::string& properties) const;
  [[nodiscard, gnu::noinline]] Progress trim();

  Queue& queue_;
  Consumers consumers_;
  std::uint64_t returns_expected_ = 0;
  std::uint32_t high_in_a_row_ = 0;
};

}  // namespace waybill::broker
