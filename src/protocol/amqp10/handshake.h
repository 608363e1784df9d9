#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/amqp10/errors.h"
#include "protocol/connection.h"

namespace waybill::protocol::amqp10 {

/// Takes a connection from its first header through SASL to `open`.
///
/// A client that is refused gets `close` with no `open` before it, though the specification has
/// one: RabbitMQ's Java client reports success at any `open`, and then tries to recover for ever.
class Handshake {
 public:
  explicit Handshake(Connection& connection)
      : connection_(connection), sessions_(connection.sessions()), info_(connection.info()) {}

  [[nodiscard]] bool awaits_header() const {
    return stage_ == Stage::sasl_header || stage_ == Stage::amqp_header;
  }
  /// Whether SASL and the headers are over, so that a `close` can be sent.
  [[nodiscard]] bool speaks_amqp() const { return stage_ >= Stage::open; }

  [[gnu::noinline]] void on_header(std::string_view header);
  [[nodiscard]] Result<> on_frame(wire::FrameType type, const wire::Value& body);

 private:
  enum class Stage : std::uint8_t {
    sasl_header,
    sasl_init,
    sasl_response,
    amqp_header,
    open,
    done
  };

  [[nodiscard]] Result<> on(const wire::SaslInit& init);
  [[nodiscard]] Result<> on(const wire::Open& open);
  void log_in(std::string_view response);
  void send_outcome(bool accepted);
  void send_open();
  void send_sasl(wire::Type type, const auto& write_fields);
  void write_properties(wire::Writer& writer) const;

  Connection& connection_;
  session::Sessions& sessions_;
  ClientInfo& info_;
  Stage stage_ = Stage::sasl_header;
};

}  // namespace waybill::protocol::amqp10
