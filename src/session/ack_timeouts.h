#pragma once

#include <chrono>

#include "session/consumer_link.h"
#include "session/session.h"

namespace waybill::session {

/// Tells a sink when one of its deliveries has gone unanswered for too long.
class AckTimeouts final : private broker::Task {
 public:
  AckTimeouts(Session& session, Unacked& unacked, DeliverySink& sink);

  /// For a delivery from `queue` that is made now.
  void note(const broker::Queue& queue) {
    const auto timeout = timeout_of(queue);
    if (timeout < shortest_ || !is_watching_) watch(timeout);
  }
  /// Looks at all of them again, if a policy has changed some queue's time-out.
  void review();
  void stop();

 private:
  using Milliseconds = std::chrono::milliseconds;

  [[nodiscard]] Milliseconds timeout_of(const broker::Queue& queue) const {
    const auto& own = queue.settings().consumer_timeout;
    return own ? ceil<Milliseconds>(*own) : usual_;
  }
  [[gnu::noinline]] void watch(Milliseconds timeout);
  void start_search();
  /// Searches for the earliest deadline.
  [[nodiscard]] Progress run() override;

  Session& session_;
  Unacked& unacked_;
  DeliverySink& sink_;
  Milliseconds usual_;
  Milliseconds shortest_ = Milliseconds::max();  ///< No delivery has a shorter one.
  bool is_watching_ = false;                     ///< A search is due, or under way.
  bool searches_all_ = false;
  std::uint64_t policy_version_;
  std::uint64_t search_from_ = 0;
  SteadyTime earliest_;
  Deadline deadline_{[this] { start_search(); }};
};

}  // namespace waybill::session
