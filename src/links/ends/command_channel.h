#pragma once

#include "links/ends/end.h"
#include "wire/amqp091/methods.h"

namespace waybill::links {

/// Why a broker has closed a channel or a connection.
[[nodiscard]] std::string text_of(const auto& close) {
  return fmt::format("{} {}", static_cast<int>(close.reply_code), close.reply_text);
}

/// Takes an end's steps on a channel of their own. Looking for what is missing closes a channel,
/// and that must not end the deliveries.
class CommandChannel {
 public:
  static constexpr std::uint16_t kNumber = 2;

  /// It removes each of `steps` once that is taken.
  CommandChannel(std::deque<Step>& steps, End::Found& found, Buffer& out)
      : steps_(steps), found_(found), out_(out) {}

  /// Sends what need not wait for an answer.
  void send();
  /// An error is the broker's text.
  [[nodiscard]] Parsed<void> on_method(amqp::MethodId method, std::string_view payload);

 private:
  void write(const Find& step);
  void write(const Bind& step);
  void write(const Delete& step);
  [[nodiscard]] Parsed<void> on_closed(const amqp::ChannelClose& close);
  void end_step();

  std::deque<Step>& steps_;
  End::Found& found_;
  Buffer& out_;
  enum class State : std::uint8_t { closed, opening, open } state_ = State::closed;
  std::size_t sent_ = 0;   ///< How many of `steps_` await their answers.
  bool declares_ = false;  ///< The first step has looked, and found nothing.
};

}  // namespace waybill::links
