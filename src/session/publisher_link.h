#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/routing/publish.h"
#include "session/session.h"

namespace waybill::session {

/// A message that has to be kept for a while: it comes in pieces, or waits for a commit.
struct HeldMessage {
  std::string exchange;
  std::string routing_key;
  bool mandatory = false;
  std::string properties;
  std::optional<store::BodyBuffer> body;  ///< Empty until some of it has to be kept.

  [[nodiscard]] std::string_view body_view() const { return body ? body->view() : ""; }
};

/// One source of messages, with its rights, its back-pressure and its confirms.
class PublisherLink {
 public:
  explicit PublisherLink(Session& session)
      : session_(session), broker_(session.broker()), throttle_(broker_.store().congestion()) {}
  PublisherLink(const PublisherLink&) = delete;
  PublisherLink& operator=(const PublisherLink&) = delete;
  ~PublisherLink();

  /// Ask before each message. It is never `refused`.
  [[nodiscard]] Admission admit() {
    if (!session_.sessions().alarm().empty() && !passes_alarm()) return Admission::blocked;
    return throttle_.admits(broker_.uptime()) ? Admission::admitted : Admission::later;
  }

  /// A message that is `deferred` has to be published again on a later turn.
  [[nodiscard]] Result<broker::Published> publish(std::string_view exchange,
                                                  const broker::Publication& message,
                                                  broker::Commit commit = broker::Commit::if_warm,
                                                  bool wants_confirm = true) {
    Result<> allowed = authorize(exchange, message);
    throttle_.start();
    // With one return, the result is not copied, which would wait for its stores.
    Result<broker::Published> published =
        allowed ? broker::publish(*exchange_, message, commit)
                : publish_elsewhere(exchange, message, commit, std::move(allowed.error()));
    throttle_.charge();
    if (published && !published->deferred && commit != broker::Commit::never) {
      if (!has_published_ || !published->routed) [[unlikely]] {
        count_rare(published->routed, message.mandatory);
      }
      counts_.add(Counted::published);
      if (published->durable) session_.changes().note();
      if (confirms_ && wants_confirm) confirms_->add(!published->nacked, published->durable);
    }
    return published;
  }

  /// For a publish that stores nothing, such as a failure note.
  void confirm_at_once() {
    if (confirms_) confirms_->add(true, false);
  }

  /// Has every later publish confirmed. Only the first call counts.
  void enable_confirms(Confirms::Listener listener) {
    if (!confirms_) confirms_.emplace(session_, counts_, std::move(listener));
  }
  /// Tells of the confirms that are due now, and not later in the turn.
  void tell_confirms() {
    if (confirms_) confirms_->seal();
  }

  [[nodiscard]] bool is_confirming() const { return confirms_.has_value(); }
  [[nodiscard]] std::uint64_t unconfirmed() const {
    return confirms_ ? confirms_->outstanding() : 0;
  }
  [[nodiscard]] bool has_published() const { return has_published_; }
  [[nodiscard]] const MessageCounts& counts() const { return counts_; }

 private:
  [[nodiscard]] Result<> authorize(std::string_view exchange, const broker::Publication& message) {
    const Rights& rights = session_.rights();
    if (version_ != current_version() || exchange_->name() != exchange) [[unlikely]] {
      if (auto found = find_exchange(exchange); !found) return found;
    }
    if (exchange_->is_topic()) {
      auto allowed = rights.check_topic(access::Access::write, *exchange_, message.routing_key);
      if (!allowed) return allowed;
    }
    const auto& user_id = message.properties.user_id;
    return user_id ? rights.check_user_id(*user_id) : Result<>();
  }
  /// Never 0, and grows with each deletion and each change of rights.
  [[nodiscard]] std::uint64_t current_version() const {
    return broker_.registry().deletions() + session_.rights().version();
  }
  [[nodiscard, gnu::noinline]] Result<> find_exchange(std::string_view name);
  /// For a publish that no exchange takes. It fails with `refusal`, unless it is a handover.
  [[nodiscard, gnu::noinline]] Result<broker::Published> publish_elsewhere(
      std::string_view exchange, const broker::Publication& message, broker::Commit commit,
      broker::Error refusal);
  [[nodiscard, gnu::noinline]] bool passes_alarm() const;
  /// Counts its first publish, and one that is unroutable.
  [[gnu::noinline]] void count_rare(bool routed, bool mandatory);

  Session& session_;
  broker::Broker& broker_;
  store::Throttle throttle_;
  broker::Exchange* exchange_ = nullptr;  ///< That of the last publish, valid in `version_`.
  std::uint64_t version_ = 0;
  MessageCounts counts_{broker_.sampler()};
  std::optional<Confirms> confirms_;
  bool has_published_ = false;
};

}  // namespace waybill::session
