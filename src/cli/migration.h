#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "cli/migrate_report.h"
#include "cli/migrate_survey.h"
#include "library/client/consume_channel.h"
#include "library/client/publish_channel.h"
#include "library/client/session.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::cli {

/// Moves messages in wire form, so that every property and header keeps its type.
class Migration {
 public:
  /// `window` is the most messages under way at once.
  Migration(const std::string& from, const std::string& to, std::uint16_t window,
            std::stop_token stop);

  /// How many are ready now; empty if there is no such queue. Asking counts as a use of the queue.
  [[nodiscard]] std::optional<std::uint32_t> ready_in_source(const std::string& queue);
  [[nodiscard]] bool target_has(const std::string& queue);

  /// Whether a broker is the source, by a queue that is there for the length of the call.
  [[nodiscard]] bool is_source(const std::function<bool(const std::string&)>& has_queue);

  /// Moves what is ready in the queue now.
  Carried move(const Holding& queue);

  /// Why a message was not accepted; empty if all were.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  using Subscription = std::shared_ptr<client::ConsumeChannel>;

  /// One queue's move.
  struct Job {
    const Holding& queue;
    std::string exchange;
    std::uint32_t to_take = 0;
    Carried carried;
  };

  [[nodiscard]] bool ended() const { return stop_.stop_requested() || failed_; }
  void carry(Job& job);
  /// True if it stopped only because the messages that stay have used up its prefetch.
  bool drain(Job& job, const Subscription& consumer);
  /// False if the message has to stay.
  bool forward(Job& job, const client::Envelope& envelope, const Subscription& consumer);

  std::atomic<std::uint64_t> moved_ = 0;
  std::atomic<bool> failed_ = false;
  std::string failure_;
  client::Session source_;
  client::Session target_;
  const std::string target_user_;
  const std::uint16_t window_;
  const std::stop_token stop_;
  const std::shared_ptr<client::PublishChannel> publisher_;
  amqp::TableBuilder headers_;
};

}  // namespace waybill::cli
