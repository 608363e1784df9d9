#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "protocol/connection.h"
#include "wire/amqp091/properties.h"
#include "wire/amqp10/incoming.h"

namespace waybill::protocol {

/// The connections of one broker. It has no sockets and reads no clock.
class Connections {
 public:
  using All = std::map<std::uint64_t, std::unique_ptr<Connection>>;

  /// Starts the protocol that a client's first bytes ask for. Null if there are too few to tell.
  using Detector = std::unique_ptr<Conversation> (*)(Connection& connection,
                                                     std::string_view input);

  /// Counts since the start.
  struct Churn {
    std::uint64_t connections_opened = 0;
    std::uint64_t channels_opened = 0;
    std::uint64_t channels_closed = 0;
  };

  Connections(session::Sessions& sessions, store::Workers& workers,
              access::PasswordChecker& passwords, session::TokenChecker tokens, Detector detector)
      : sessions_(sessions),
        workers_(workers),
        passwords_(passwords),
        tokens_(std::move(tokens)),
        detector_(detector),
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
  [[nodiscard]] Detector detector() const { return detector_; }
  [[nodiscard]] Input::Shared& inputs() { return inputs_; }
  [[nodiscard]] Outputs& outputs() { return outputs_; }
  /// Each publish is parsed into one of these, which is cheaper than making a new one.
  [[nodiscard]] amqp::Properties& parsed_properties() { return parsed_properties_; }
  [[nodiscard]] waybill::amqp10::Incoming& incoming() { return incoming_; }
  /// Has it destroyed by the next `flush`.
  void retire(const Connection& connection) { retired_.push_back(connection.id()); }

 private:
  session::Sessions& sessions_;
  store::Workers& workers_;
  access::PasswordChecker& passwords_;
  session::TokenChecker tokens_;
  Detector detector_;
  Input::Shared inputs_;
  Outputs outputs_;
  amqp::Properties parsed_properties_;
  waybill::amqp10::Incoming incoming_;
  Churn churn_;
  std::vector<std::uint64_t> retired_;
  All all_;
};

}  // namespace waybill::protocol
