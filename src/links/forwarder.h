#pragma once

#include <memory>
#include <optional>
#include <string>

#include "links/draft.h"
#include "links/ends/end.h"
#include "links/window.h"

namespace waybill::links {

enum class AckMode : std::uint8_t { on_confirm, on_publish, no_ack };

/// What one kind of link does with its messages.
class Route {
 public:
  virtual ~Route() = default;

  /// False drops the message.
  [[nodiscard]] virtual bool edit(Draft& draft) = 0;
  /// Sets its messages apart from the same ones that another link brings.
  [[nodiscard]] virtual std::uint64_t identity() const = 0;
  /// Also called after a message has reached no queue.
  virtual void prepare_target(End& /*target*/) {}
  virtual void on_stream_offset(std::int64_t /*settled*/) {}
  /// Asks for the link's next slice.
  virtual void wake() = 0;
};

/// Takes a link's messages from its source, sends them until its target has them, and acks them. It
/// holds no more than its `Window`.
class Forwarder final : public End::Listener {
 public:
  struct Options {
    std::string label;  ///< For the log, and as the name of the link's connections.
    AckMode ack_mode = AckMode::on_confirm;
    bool mandatory = true;  ///< Whether a message that reaches no queue is tried again.
  };
  /// Each is null while the link has no such connection.
  struct Ends {
    std::unique_ptr<End> source;
    std::unique_ptr<End> target;
  };
  struct Figures {
    std::uint64_t forwarded = 0;
    std::uint64_t refusals = 0;              ///< How often messages had to be sent again.
    std::optional<std::uint64_t> remaining;  ///< It forwards no more than this.
  };
  /// How far its link has come.
  enum class Mode : std::uint8_t { connecting, running, draining, over };

  /// The arguments must outlive it.
  Forwarder(session::Sessions& sessions, const Options& options, const Ends& ends, Route& route);

  [[nodiscard]] const Window& window() const { return window_; }
  [[nodiscard]] const Figures& figures() const { return figures_; }
  /// Why messages are held back, or else empty. Requires a target.
  [[nodiscard]] std::string hindrance() const;
  [[nodiscard]] bool takes_deliveries() const;

  void set_mode(Mode mode) { mode_ = mode; }
  void set_remaining(std::optional<std::uint64_t> messages) { figures_.remaining = messages; }
  void on_new_source();
  void on_target_ready();
  /// For a target that refuses `user_id`. False if it hides that already.
  [[nodiscard]] bool start_hiding_user_id() { return !std::exchange(hides_user_id_, true); }
  /// After the target has gone: what it holds waits for the next one, or is left to the source.
  void start_over(bool keeps_messages);

  [[nodiscard]] Progress forward();
  void settle();

 private:
  void adapt_publish_id(std::uint64_t tag);
  /// Leaves an AMQP 1.0 message converted, unless the target can take it as it was sent.
  void adapt_envelope(const Head& head);
  void hide_user_id(const Message& message);

  void wake() override { route_.wake(); }
  [[nodiscard]] bool has_room(std::uint64_t body_bytes) override;
  void on_delivery(const Head& head, std::uint64_t tag, bool redelivered) override;
  void on_body(std::string_view piece) override;
  void on_confirm(std::uint64_t number, bool multiple, bool taken) override {
    window_.on_confirm(number, multiple, taken);
  }
  void on_returned(const Head& head, std::string_view body) override {
    window_.on_returned(head, body);
  }

  session::Sessions& sessions_;
  WorkMeter& meter_;
  const Options& options_;
  const std::unique_ptr<End>& source_;
  const std::unique_ptr<End>& target_;
  Route& route_;
  Mode mode_ = Mode::connecting;
  Figures figures_;
  Window window_;
  Draft draft_;
  std::uint64_t tag_scope_ = 0;  ///< Sets the tags of this source's channel apart from all others.

  Refusal refusal_ = Refusal::none;
  std::chrono::milliseconds retry_wait_{};
  std::optional<session::SteadyTime> retry_at_;
  session::Deadline retry_{[this] { wake(); }};

  std::optional<session::SteadyTime> short_of_memory_since_;
  session::Deadline memory_wait_{[this] { wake(); }};

  std::size_t envelope_frame_max_ = 0;  ///< 0 unless the target knows of envelopes.
  bool target_dedupes_ = false;
  bool hides_user_id_ = false;
  bool has_converted_ = false;
  bool skips_body_ = false;
};

}  // namespace waybill::links
