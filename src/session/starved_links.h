#pragma once

#include "session/consumer_link.h"
#include "session/session.h"

namespace waybill::session {

/// The links that wait for room which they share. They are resumed a few at a time for as long as
/// there is room, the one that was served longest ago first.
class StarvedLinks final : private broker::Task {
 public:
  StarvedLinks(Session& session, std::function<bool()> has_room)
      : Task(broker::Stage::deliveries, session.vhost().id()),
        broker_(session.broker()),
        has_room_(std::move(has_room)) {}

  [[gnu::noinline]] void add(ConsumerLink& link);
  /// Says that there may be room again.
  void resume() {
    if (!links_.empty()) start();
  }

 private:
  struct ServedEarlier {
    bool operator()(const ConsumerLink& left, const ConsumerLink& right) const {
      return left.starved_after_ < right.starved_after_;
    }
  };
  using Links = boost::intrusive::multiset<
      ConsumerLink,
      boost::intrusive::member_hook<ConsumerLink, decltype(ConsumerLink::among_starved_),
                                    &ConsumerLink::among_starved_>,
      boost::intrusive::compare<ServedEarlier>, boost::intrusive::constant_time_size<false>>;

  [[gnu::noinline]] void start();
  void resume_some();
  [[nodiscard]] Progress run() override;

  broker::Broker& broker_;
  std::function<bool()> has_room_;
  Links links_;
  std::size_t left_to_resume_ = 0;  ///< So that links which starve again cannot keep it going.
  std::size_t added_ = 0;           ///< At least as many as there are.
};

}  // namespace waybill::session
