#pragma once

#include <boost/intrusive/set.hpp>
#include <chrono>
#include <cstdint>
#include <limits>
#include <list>
#include <memory>
#include <string>

#include "broker/queues/consumer.h"
#include "session/types.h"

namespace waybill::session {

/// Where deliveries go. No call may call back into the session or the broker.
class DeliverySink : public LinkOwner {
 public:
  /// After a no, call `ConsumerLinks::resume` when that changes.
  [[nodiscard]] virtual bool has_room() = 0;
  /// A direct reply has no queue to wait in, and is dropped after a no.
  [[nodiscard]] virtual bool has_room_for_reply() { return has_room(); }
  /// Asked before a large body. After a no, `deliver` has to take the link's `body_stream`.
  [[nodiscard]] virtual bool takes_whole(std::size_t /*body_bytes*/) { return true; }

  /// Tags count from 1, over all the links.
  virtual void deliver(ConsumerLink& link, std::uint64_t tag, const broker::Message& message,
                       bool redelivered) = 0;

  /// The broker has ended the link: its queue is deleted, or the user may no longer read it.
  virtual void on_cancelled(const ConsumerLink& /*link*/) {}
  /// A delivery has gone unanswered for that long. The links should be closed.
  virtual void on_timeout(std::chrono::milliseconds /*timeout*/) {}
};

/// A consumer of one queue or of direct replies, or for a moment a get. `ConsumerLinks` owns it.
class ConsumerLink final : public broker::Consumer {
 public:
  enum class Kind : std::uint8_t { consume, get, reply };
  static constexpr std::uint64_t kUnlimitedCredit = std::numeric_limits<std::uint64_t>::max();

  struct Options {
    std::string tag;        ///< If it is empty, the broker makes one up.
    std::string arguments;  ///< A field table.
    bool no_ack = false;
    bool exclusive = false;
    std::uint32_t prefetch = 0;               ///< The most unanswered deliveries; 0 for no limit.
    std::uint64_t credit = kUnlimitedCredit;  ///< See `set_credit`.
    std::uint32_t handle = 0;                 ///< The sink's own number for it.
  };

  ConsumerLink(ConsumerLinks& links, Kind kind, broker::Queue* queue, Options options);

  [[nodiscard]] Kind kind() const { return kind_; }
  /// Null for direct replies.
  [[nodiscard]] broker::Queue* queue() const { return queue_; }
  [[nodiscard]] const std::string& arguments() const { return arguments_; }
  [[nodiscard]] std::uint32_t prefetch() const { return prefetch_; }
  [[nodiscard]] std::uint32_t handle() const { return handle_; }
  [[nodiscard]] bool is_cancelled() const { return cancelled_; }
  /// Whether it waits for room in its sink or in memory.
  [[nodiscard]] bool is_starved() const { return among_starved_.is_linked(); }

  /// Allows that many more deliveries, whether or not they are answered.
  void set_credit(std::uint64_t credit);
  /// One of its deliveries has been answered. That may destroy a link that is cancelled.
  void on_answered();

  [[nodiscard]] bool has_room() override;
  void deliver(const broker::Delivery& delivery, const broker::Message& message,
               bool redelivered) override;
  [[nodiscard]] bool takes_whole(std::size_t body_bytes) override;
  void on_queue_deleted() override;

 private:
  friend class ConsumerLinks;
  friend class StarvedLinks;

  /// Asks the session's rights again, if they may have changed.
  [[nodiscard, gnu::noinline]] bool may_read();

  ConsumerLinks& links_;
  Kind kind_;
  bool cancelled_ = false;  ///< It stays until its deliveries are answered.
  broker::Queue* queue_;
  std::uint32_t prefetch_;
  std::uint32_t handle_;
  std::uint64_t credit_;
  std::uint64_t rights_version_;  ///< The last in which it was allowed to read.
  std::uint64_t last_tag_ = 0;
  std::uint64_t starved_after_ = 0;  ///< Its `last_tag_` when it joined the starved.
  boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>
      among_starved_;
  std::list<ConsumerLink>::iterator place_;
  std::string arguments_;
};

}  // namespace waybill::session
