#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "library/client/channel.h"
#include "library/client/ttl_ladder.h"
#include "waybill/publisher.h"
#include "wire/amqp091/properties.h"

namespace waybill::client {

/// The longest that a broker holds a message.
inline constexpr std::chrono::days kDelayMax{3'652};

/// A message to publish, as views. Its headers are the ones that Waybill should get.
struct Draft {
  std::string_view exchange;
  std::string_view routing_key;
  amqp::Properties properties;
  std::string_view body;
  bool mandatory = true;
  /// What its delay header amounts to, if the library wrote that header.
  std::optional<std::chrono::milliseconds> delay;
};

/// A copy of a draft in one allocation, kept until its outcome is known.
class Outgoing {
 public:
  Outgoing() = default;
  explicit Outgoing(const Draft& draft);

  [[nodiscard]] std::string_view exchange() const { return exchange_; }
  [[nodiscard]] std::string_view body() const { return body_; }
  [[nodiscard]] std::string_view user_id() const;
  [[nodiscard]] bool has_publish_id() const;
  [[nodiscard]] bool mandatory() const { return mandatory_; }
  [[nodiscard]] std::size_t size() const { return properties_.size() + body_.size(); }

  /// The way through TTL queues that it needs on a broker without extensions, if any.
  [[nodiscard]] std::optional<TtlLadder::Trip> trip() const;

  /// Appends its frames, or says why this broker must not be sent them.
  [[nodiscard]] std::optional<Outcome> write(FrameSocket& socket, std::uint16_t channel) const;

  /// Whether a returned message could be this one.
  [[nodiscard]] bool resembles(const Content& returned, bool extensions) const;

 private:
  std::optional<Outcome> write_as(FrameSocket& socket, std::uint16_t channel,
                                  std::string_view exchange, std::string_view properties) const;

  std::unique_ptr<char[]> bytes_;
  std::string_view exchange_;
  std::string_view routing_key_;
  std::string_view properties_;
  std::string_view body_;
  std::optional<std::chrono::milliseconds> delay_;
  bool mandatory_ = true;
};

[[nodiscard]] inline Outcome refusal(amqp::ReplyCode code, std::string reason) {
  return {Outcome::Status::nacked, static_cast<int>(code), std::move(reason)};
}

}  // namespace waybill::client
