#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "broker/queues/dispatcher.h"
#include "broker/streams/request.h"
#include "session/deliveries.h"

namespace waybill::session {

/// Consumers that share one sink, one series of tags and one prefetch: in AMQP 0-9-1, those of a
/// channel.
class ConsumerLinks final : private Reviewed, private broker::Task {
 public:
  using ByTag = std::map<std::string_view, ConsumerLink*>;

  /// The arguments must outlive it.
  ConsumerLinks(Session& session, DeliverySink& sink);
  ~ConsumerLinks() override;

  [[nodiscard]] const ByTag& all() const { return by_tag_; }
  [[nodiscard]] Deliveries& deliveries() { return deliveries_; }
  [[nodiscard]] const Deliveries& deliveries() const { return deliveries_; }
  [[nodiscard]] std::uint32_t shared_prefetch() const { return shared_prefetch_; }
  /// Where direct replies reach it. Empty unless it consumes `broker::kReplyQueue`.
  [[nodiscard]] const std::string& reply_address() const { return reply_address_; }

  /// Requires a tag that is not in use. A stream goes by `request`, or else by the arguments.
  [[nodiscard]] Result<ConsumerLink*> subscribe(std::string_view queue,
                                                ConsumerLink::Options options,
                                                std::optional<broker::StreamRequest> request = {});
  /// One of any number of consumers of direct replies. Its tag is made up, and is its address.
  [[nodiscard]] Result<ConsumerLink*> subscribe_to_replies(ConsumerLink::Options options);
  /// Its deliveries stay, to be answered. An unknown tag is no error.
  void unsubscribe(std::string_view tag);
  /// Delivers one message. Unless it is `taken` or `empty`, it has to be tried again.
  [[nodiscard]] Result<broker::Dispatcher::Outcome> get(std::string_view queue, bool no_ack);

  /// The most unanswered deliveries of all the consumers; 0 for no limit.
  void set_shared_prefetch(std::uint32_t count, bool stops_no_ack);
  /// Says that the sink has room again.
  void resume() { starved_.resume(); }

  /// From now on nothing is delivered.
  void start_closing() { closing_ = true; }
  /// Gives every delivery back, and ends every consumer. `untouched` is for a stop: it returns
  /// nothing and deletes no queue.
  [[nodiscard]] Progress close(broker::Return how);

 private:
  friend class ConsumerLink;

  [[nodiscard]] bool is_closing() const { return closing_ || session_.is_closing(); }
  [[nodiscard]] bool has_room(bool no_ack) {
    const bool prefetched = shared_prefetch_ != 0 && deliveries_.prefetched() >= shared_prefetch_;
    if (no_ack ? prefetched && prefetch_stops_no_ack_ : prefetched || !deliveries_.has_room()) {
      return false;
    }
    return sink_.has_room();
  }
  /// `attach` ties the new link to what it consumes. `queue` is null for direct replies.
  [[nodiscard]] Result<ConsumerLink*> add(broker::Queue* queue, ConsumerLink::Options options,
                                          const auto& attach);
  [[nodiscard]] Result<> attach_to_replies(ConsumerLink& link);
  [[nodiscard]] Result<> attach_to_queue(ConsumerLink& link,
                                         std::optional<broker::StreamRequest> request);
  void detach(ConsumerLink& link, bool may_delete_queue);
  void forget(ConsumerLink& link);
  [[gnu::noinline]] void destroy(ConsumerLink& link);

  void review() override;
  /// Cancels the consumers whose queue the user may no longer read.
  [[nodiscard]] Progress run() override;

  Session& session_;
  DeliverySink& sink_;
  std::list<ConsumerLink> links_;
  ByTag by_tag_;
  std::size_t no_ack_links_ = 0;
  StarvedLinks starved_;
  Deliveries deliveries_;
  std::string reply_address_;
  std::uint32_t shared_prefetch_ = 0;
  bool prefetch_stops_no_ack_ = false;
  bool closing_ = false;
  std::uint64_t rights_version_;
  std::optional<std::string> reviewed_to_;  ///< A tag, while a review is under way.
};

}  // namespace waybill::session
