#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "protocol/amqp091/connection.h"
#include "wire/amqp091/properties.h"

namespace waybill::protocol::amqp091 {

/// The AMQP 0-9-1 connections of one broker. It has no sockets and reads no clock.
class Connections {
 public:
  using All = std::map<std::uint64_t, std::unique_ptr<Connection>>;

  /// Counts since the start.
  struct Churn {
    std::uint64_t connections_opened = 0;
    std::uint64_t channels_opened = 0;
    std::uint64_t channels_closed = 0;
  };

  Connections(session::Sessions& sessions, store::Workers& workers,
              access::PasswordChecker& passwords, session::TokenChecker tokens)
      : sessions_(sessions),
        workers_(workers),
        passwords_(passwords),
        tokens_(std::move(tokens)),
        outputs_(sessions) {}

  /// By id, in the order in which they came. Some may not be `running`.
  [[nodiscard]] const All& all() const { return all_; }
  [[nodiscard]] Connection* find(std::uint64_t id) const;
  [[nodiscard]] Churn& churn() { return churn_; }
  [[nodiscard]] const Churn& churn() const { return churn_; }

  /// `transport` must live until it is closed, or this is destroyed.
  Connection& open(Transport& transport, net::Peer peer);

  /// Sends what has been written so far, within a share of the turn.
  void send_early();
  /// The same, and also closes the connections that are over.
  void flush();
  [[nodiscard]] bool wants_turn() const { return outputs_.any_changed(); }

  /// Closes every connection, and sends the last output, in one go.
  void shut_down(std::string_view reason);

  // For connections.

  [[nodiscard]] session::Sessions& sessions() const { return sessions_; }
  [[nodiscard]] Input::Shared& inputs() { return inputs_; }
  [[nodiscard]] Outputs& outputs() { return outputs_; }
  /// Each publish is parsed into this one, which is cheaper than making a new one.
  [[nodiscard]] amqp::Properties& parsed_properties() { return parsed_properties_; }
  /// Has it destroyed by the next `flush`.
  void retire(const Connection& connection) { retired_.push_back(connection.id()); }

 private:
  session::Sessions& sessions_;
  store::Workers& workers_;
  access::PasswordChecker& passwords_;
  session::TokenChecker tokens_;
  Input::Shared inputs_;
  Outputs outputs_;
  amqp::Properties parsed_properties_;
  Churn churn_;
  std::vector<std::uint64_t> retired_;
  All all_;
};

}  // namespace waybill::protocol::amqp091
