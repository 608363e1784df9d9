#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "library/client/frame_socket.h"
#include "wire/amqp091/methods.h"

namespace waybill::client {

class Session;

/// Why a channel stopped being open.
struct Closure {
  /// Zero unless the broker objected to `failed_method`.
  int code = 0;
  std::string reason;
  amqp::MethodId failed_method = 0;
  bool whole_connection = false;
};

/// A delivered or returned message, with its properties as they came.
struct Content {
  std::string exchange;
  std::string routing_key;
  std::string properties;
  std::string body;
};

/// An AMQP channel that opens again whenever it is lost, until it is retired.
/// Everything here runs on the connection's thread.
class Channel {
 public:
  explicit Channel(Session& session) : session_(session) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  virtual ~Channel() = default;

  void set_number(std::uint16_t number) { number_ = number; }
  void on_frame(const amqp::Frame& frame);
  void on_loss(const Closure& closure);

  /// Does what is due, and says when to call again at the latest.
  Time turn(Time now, bool may_open);

  /// Closes the channel for good.
  void retire() { retired_ = true; }
  [[nodiscard]] bool finished() const { return retired_ && state_ == State::shut; }

 protected:
  [[nodiscard]] bool is_open() const { return state_ == State::open; }
  [[nodiscard]] std::uint16_t number() const { return number_; }
  [[nodiscard]] Buffer& out();

  template <typename Method>
  void send(const Method& method) {
    amqp::write_method(out(), number_, method);
  }

  /// Closes an open channel, and lets it open again.
  void close();
  void reopen_at(Time time) { reopen_at_ = time; }
  /// For a method that content follows.
  void expect_content(std::string_view exchange, std::string_view routing_key);

  virtual void on_open() = 0;
  /// Also called when opening fails.
  virtual void on_close(const Closure& closure) = 0;
  virtual void on_method(amqp::MethodId id, std::string_view payload) = 0;
  virtual void on_content(Content& /*content*/) {}
  /// As `turn`; it is called whether the channel is open or not.
  virtual Time work(Time now) = 0;

  Session& session_;

 private:
  enum class State : std::uint8_t { shut, opening, open, closing };

  void open(Time now);
  void on_method_frame(std::string_view payload);
  void on_content_frame(const amqp::Frame& frame);

  std::uint16_t number_ = 0;
  State state_ = State::shut;
  bool retired_ = false;
  Time reopen_at_{};
  Content content_;
  std::uint64_t body_size_ = 0;
};

}  // namespace waybill::client
