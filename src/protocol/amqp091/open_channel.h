#pragma once

#include <memory>
#include <optional>

#include "protocol/amqp091/consuming.h"
#include "protocol/amqp091/declaring.h"
#include "protocol/amqp091/publishing.h"

namespace waybill::protocol::amqp091 {

/// What a channel has from channel.open to its close. It hands each method to the part that it is
/// for, and keeps the transaction, which spans them.
class OpenChannel {
 public:
  explicit OpenChannel(Channel& channel);

  [[nodiscard]] Publishing& publishing() { return publishing_; }
  [[nodiscard]] const Publishing& publishing() const { return publishing_; }
  [[nodiscard]] const Consuming& consuming() const { return consuming_; }
  /// Null unless the channel is transactional.
  [[nodiscard]] const session::Transaction* transaction() const { return transaction_.get(); }

  /// Whether its next request may have to wait for what it has given back.
  [[nodiscard]] bool has_returned() const { return has_returned_; }

  [[nodiscard]] Result<> on_method(amqp::MethodId id, std::string_view payload);

  /// Gives back all that it holds.
  [[nodiscard]] Progress release(broker::Return how);

 private:
  /// Empty if it is none of those methods.
  template <typename... Methods, typename Part>
  [[nodiscard]] std::optional<Result<>> dispatch(Part& part, amqp::MethodId id,
                                                 std::string_view payload);
  [[nodiscard, gnu::noinline]] Result<> on_request(amqp::MethodId id, std::string_view payload);
  /// False if the request has to wait for the client's own returns.
  [[nodiscard]] bool catches_up(amqp::MethodId id);

  [[nodiscard]] Result<> on(const amqp::ChannelOpen& method);
  [[nodiscard]] Result<> on(const amqp::ChannelFlow& method);
  [[nodiscard]] Result<> on(const amqp::AccessRequest& method);
  [[nodiscard]] Result<> on(const amqp::TxSelect& method);
  [[nodiscard]] Result<> on(const amqp::TxCommit& method);
  [[nodiscard]] Result<> on(const amqp::TxRollback& method);

  Channel& channel_;
  session::Session& session_;
  Declaring declaring_;
  Consuming consuming_;
  Publishing publishing_;
  std::unique_ptr<session::Transaction> transaction_;
  bool has_returned_ = false;
};

}  // namespace waybill::protocol::amqp091
