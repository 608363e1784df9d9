#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "access/token.h"
#include "links/address.h"
#include "links/ends/dials.h"
#include "links/message.h"
#include "session/sessions.h"
#include "wire/amqp091/names.h"

namespace waybill::links {

using broker::Kind;
using broker::Progress;

/// What all links use. All of it must outlive them.
struct Environment {
  session::Sessions& sessions;
  net::EventLoop& loop;
  Dials& dials;
};

/// Whose rights a link has in this broker.
using Owner = access::Identity;

/// The broker itself, which has every right.
[[nodiscard]] Owner broker_as_owner();

/// Looks for a queue or exchange, and takes one that exists as it is.
struct Find {
  enum class IfMissing : std::uint8_t { declare, fail, go_on };

  Kind kind{};
  broker::Declaration declaration;
  IfMissing if_missing = IfMissing::declare;
};

struct Bind {
  std::string source;
  Kind kind{};  ///< Of the destination.
  std::string destination;
  std::string routing_key;
  std::string arguments;
  bool unbinds = false;
};

struct Delete {
  Kind kind{};
  std::string name;
};

using Step = std::variant<Find, Bind, Delete>;

struct Subscription {
  std::string queue;
  std::string tag;
  std::string arguments;
  std::uint16_t prefetch = 0;
  bool no_ack = false;
};

/// One broker as a link sees it: this one through a session, or another through a connection.
///
/// It does its work within `receive` and `flush`, which its link calls from a task, and asks for
/// that with `Listener::wake`. After a failure it does nothing more.
class End {
 public:
  /// No call may call back into the end or the broker.
  class Listener {
   public:
    virtual ~Listener() = default;

    virtual void wake() = 0;

    /// Asked before each delivery. After a no, it has the end flushed when that may have changed.
    [[nodiscard]] virtual bool has_room(std::uint64_t body_bytes) = 0;
    /// The body follows in pieces, unless it is empty. The properties have been checked.
    virtual void on_delivery(const Head& head, std::uint64_t tag, bool redelivered) = 0;
    virtual void on_body(std::string_view piece) = 0;

    /// As in AMQP, publishes count from 1.
    virtual void on_confirm(std::uint64_t number, bool multiple, bool taken) = 0;
    virtual void on_returned(const Head& head, std::string_view body) = 0;
  };

  struct Peer {
    std::string cluster_name;
    bool dedupes = false;      ///< By `x-publish-id`.
    bool knows_links = false;  ///< See `amqp::kLinkName`.
    std::size_t frame_max = SIZE_MAX;
  };
  /// What the last `Find` has found.
  struct Found {
    bool existed = false;
    std::uint64_t messages = 0;
  };

  /// `name` is what the other broker lists the connection as.
  [[nodiscard]] static std::unique_ptr<End> open(const Environment& environment,
                                                 const Address& address, const Owner& owner,
                                                 std::string_view name, Listener& listener);
  End(const End&) = delete;
  End& operator=(const End&) = delete;
  virtual ~End() = default;

  [[nodiscard]] const Address& address() const { return address_; }
  /// Empty unless it has failed.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  /// Whether it is open, and has taken all its steps.
  [[nodiscard]] bool is_ready() const { return is_open_ && steps_.empty() && failure_.empty(); }
  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] bool is_closed() const { return is_closed_; }
  [[nodiscard]] const Peer& peer() const { return peer_; }
  [[nodiscard]] const Found& found() const { return found_; }
  /// Why the broker takes no publishes. Empty if it does.
  [[nodiscard]] const std::string& blocked_by() const { return blocked_by_; }

  /// Steps are taken in order. One that is refused fails the end.
  void add(Step step) { steps_.push_back(std::move(step)); }

  [[nodiscard]] virtual Progress receive() = 0;
  [[nodiscard]] virtual Progress flush() = 0;

  // These require that it is open.

  enum class Consuming : std::uint8_t { no, starting, yes, stopping };
  [[nodiscard]] Consuming consuming() const { return consuming_; }
  virtual void subscribe(const Subscription& subscription) = 0;
  virtual void unsubscribe() = 0;
  virtual void ack(std::uint64_t tag, bool multiple) = 0;

  virtual void enable_confirms() = 0;
  /// Unless it is `done`, call it again with the same message. After `waiting`, the end wakes its
  /// listener. It may set the message's `refusal`.
  [[nodiscard]] virtual Progress publish(Message& message, bool mandatory) = 0;

  [[nodiscard]] virtual bool is_mid_publish() const { return false; }

  /// Once it `is_closed`, the broker has taken note of every ack.
  virtual void close() = 0;

 protected:
  End(const Address& address, Listener& listener) : address_(address), listener_(listener) {}

  void fail(std::string why) {
    if (failure_.empty()) failure_ = std::move(why);
    listener_.wake();
  }

  const Address& address_;
  Listener& listener_;
  std::deque<Step> steps_;
  Peer peer_;
  Found found_;
  std::string blocked_by_;
  Consuming consuming_ = Consuming::no;
  bool is_open_ = false;
  bool is_closed_ = false;

 private:
  std::string failure_;
};

}  // namespace waybill::links
