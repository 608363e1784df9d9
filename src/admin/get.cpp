// Taking messages from a queue, as basic.get does.

#include <algorithm>
#include <deque>
#include <memory>

#include "admin/call.h"
#include "admin/message_json.h"
#include "broker/queues/returns.h"
#include "broker/streams/request.h"

namespace waybill::admin {
namespace {

using broker::Progress;

/// Takes the messages of one request, and settles them all before it is answered.
class Getter final : public broker::Consumer {
 public:
  Getter(const Call& call, const Fields& fields)
      : call_(call),
        wanted_(std::min(fields.integer("count", 0, INT64_MAX), kAnswerMessagesMax)),
        truncate_(fields.integer("truncate", 0, INT64_MAX, INT64_MAX)),
        always_base64_(fields.choice("encoding", {"auto", "base64"}) == 1),
        mode_(static_cast<Mode>(
            fields.choice("ackmode", {"ack_requeue_true", "reject_requeue_true",
                                      "ack_requeue_false", "reject_requeue_false"}))) {}

  /// Not inside work for the core. Once it has one message, a lack of memory only ends it early.
  void take_all() {
    while (true) {
      call_.core.change_in_slices([this] { return run(); });
      if (!got_.empty() || lacking_ == 0) return;
      call_.memory.grow(lacking_);
      spare_ += std::exchange(lacking_, 0);
    }
  }

  /// Empty at the end.
  [[nodiscard]] Writer next_item() {
    call_.memory.shrink(std::exchange(being_written_, 0));
    if (got_.empty()) return nullptr;
    Got got = std::move(got_.front());
    got_.pop_front();
    being_written_ = got.charged;
    return message_writer(call_.core, std::move(got.message), truncate_,
                          {{"redelivered", got.redelivered}, {"message_count", got.left}},
                          always_base64_);
  }

 private:
  enum class Mode { look, look_too, ack, reject };

  struct Got {
    broker::Delivery delivery;
    broker::Peeked message;
    bool redelivered = false;
    std::uint64_t left = 0;
    std::uint64_t charged = 0;
  };

  [[nodiscard]] WorkMeter& meter() const { return call_.broker().meter(); }

  [[nodiscard]] Progress run() {
    if (!returns_) {
      queue_id_ = call_.consumable_queue().id();
      or_refuse(check_not_stream(call_.queue(), "basic.get"));
      call_.queue().touch();
      returns_ = std::make_shared<broker::Returns>(call_.broker(), call_.vhost().id());
      taking_ = true;
    }
    if (taking_) {
      if (const Progress progress = take_some(); progress != Progress::done) return progress;
      taking_ = false;
    }
    return settle_some();
  }

  [[nodiscard]] Progress take_some() {
    using Outcome = broker::Dispatcher::Outcome;
    while (true) {
      if (const Progress progress = read_last_body(); progress != Progress::done) return progress;
      auto* queue = static_cast<broker::Queue*>(call_.broker().registry().find(queue_id_));
      if (queue == nullptr || !has_room() || !make_room_for_next(*queue)) return Progress::done;
      const Outcome outcome = queue->dispatcher().take(*this);
      if (outcome == Outcome::empty ||
          (outcome == Outcome::waiting && queue->dispatcher().withholds())) {
        return Progress::done;
      }
      if (outcome == Outcome::waiting) return Progress::waiting;
      if (outcome == Outcome::taken) got_.back().left = queue->ready().count;
      if (meter().slice_is_used()) return Progress::more;
    }
  }

  [[nodiscard]] Progress read_last_body() {
    if (got_.empty() || leaves_body_unread_) return Progress::done;
    const Progress progress = read_body(got_.back().message, truncate_, meter());
    if (got_.back().message.reason != broker::Reason::damaged) return progress;
    // Its queue checks it again, and parks it.
    returns_->add({got_.back().delivery, broker::Return::untouched});
    returns_->start();
    spare_ += got_.back().charged;
    got_.pop_back();
    return Progress::more;
  }

  /// A message that has been taken cannot go back unmarked, so its memory is found first.
  [[nodiscard]] bool make_room_for_next(const broker::Queue& queue) {
    std::uint64_t needed = 0;
    for (store::List* lane : queue.lanes()) {
      meter().add(cost::kRowScan);
      if (const store::Row* front = lane->front()) {
        needed = std::max(needed,
                          kMessageOverhead + std::min<std::size_t>(front->body_bytes, truncate_));
      }
    }
    const std::uint64_t more = needed + owed_ - std::min(needed + owed_, spare_);
    if (got_.empty() && !call_.memory.could_grow(more) && !call_.broker().store().stalled()) {
      leaves_body_unread_ = true;
      return true;
    }
    leaves_body_unread_ = false;
    if (!call_.memory.try_grow(more)) {
      lacking_ = more;
      return false;
    }
    spare_ = spare_ + more - std::exchange(owed_, 0);
    return true;
  }

  bool has_room() override {
    return std::ssize(got_) < wanted_ && bytes_ < kAnswerBodyBytesMax &&
           (got_.empty() || !leaves_body_unread_);
  }

  bool takes_whole(std::size_t body_bytes) override {
    // A stream needs the body on disk.
    return body_bytes <= kWholeBodyBytesMax || call_.broker().store().stalled();
  }

  void deliver(const broker::Delivery& delivery, const broker::Message& message,
               bool redelivered) override {
    Got& got = got_.emplace_back(Got{delivery,
                                     {.exchange = std::string(message.exchange),
                                      .routing_key = std::string(message.routing_key),
                                      .properties = std::string(message.properties),
                                      .body = std::string(message.body.bytes.substr(0, truncate_)),
                                      .body_bytes = message.body.size,
                                      .body_stream = std::move(body_stream)},
                                     redelivered});
    const std::uint64_t bytes = sizeof(got) + memory_of(got.message, truncate_);
    got.charged = std::min(bytes, spare_);
    spare_ -= got.charged;
    owed_ += bytes - got.charged;
    bytes_ += message.properties.size() + message.body.size;
    meter().add(cost::kMove + message.properties.size() + got.message.body.size());
  }

  [[nodiscard]] Progress settle_some() {
    using enum broker::Return;
    for (; settled_ < got_.size() && !meter().slice_is_used(); ++settled_) {
      const broker::Delivery& delivery = got_[settled_].delivery;
      meter().add(cost::kMessage);
      mode_ == Mode::ack
          ? delivery.queue->ack(delivery)
          : returns_->add({delivery, mode_ == Mode::reject ? reject_without_requeue : untouched});
    }
    if (settled_ < got_.size()) return Progress::more;
    returns_->start();
    // A move waits for as long as the disk is full, and is made then without this request.
    const bool moves_wait = call_.core.broker().moves().are_held_up();
    if (!(moves_wait ? returns_->all_requeued() : returns_->all_made())) return Progress::waiting;
    returns_.reset();
    return Progress::done;
  }

  /// Enough for most messages' address and properties, whose size is not known beforehand.
  static constexpr std::uint64_t kMessageOverhead = 2048;

  const Call& call_;
  const std::int64_t wanted_;
  const std::size_t truncate_;
  const bool always_base64_;
  const Mode mode_;
  broker::ObjectId queue_id_{};
  std::shared_ptr<broker::Returns> returns_;  ///< Only while it runs on the core.
  bool taking_ = false;
  bool leaves_body_unread_ = false;  ///< Its one message could never fit in memory.
  std::deque<Got> got_;
  std::size_t settled_ = 0;
  std::size_t bytes_ = 0;
  std::uint64_t spare_ = 0;    ///< Memory that is charged, and that no message has yet.
  std::uint64_t owed_ = 0;     ///< What the last message took beyond that.
  std::uint64_t lacking_ = 0;  ///< What could not be had for the next.
  std::uint64_t being_written_ = 0;
};

http::Response get_messages(const Call& call) {
  const json::object body = call.body();
  const auto getter = std::make_shared<Getter>(call, Fields(body));
  getter->take_all();
  return written_response(json_list([getter] { return getter->next_item(); }));
}

}  // namespace

Endpoints get_endpoints() {
  return {{"POST", "queues/{vhost}/{queue}/get", Role::management, get_messages}};
}

}  // namespace waybill::admin
