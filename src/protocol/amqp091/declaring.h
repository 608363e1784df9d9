#pragma once

#include <string>
#include <string_view>

#include "protocol/amqp091/channel.h"
#include "session/topology.h"

namespace waybill::protocol::amqp091 {

/// A channel's methods for exchanges, queues and bindings.
class Declaring {
 public:
  explicit Declaring(Channel& channel)
      : channel_(channel), session_(channel.connection().session()) {}

  /// An empty name stands for the queue that the channel declared last.
  [[nodiscard]] Result<std::string> queue_name(std::string_view given) const;

  [[nodiscard]] Result<> on(const amqp::ExchangeDeclare& method);
  [[nodiscard]] Result<> on(const amqp::ExchangeDelete& method);
  [[nodiscard]] Result<> on(const amqp::ExchangeBind& method);
  [[nodiscard]] Result<> on(const amqp::ExchangeUnbind& method);
  [[nodiscard]] Result<> on(const amqp::QueueDeclare& method);
  [[nodiscard]] Result<> on(const amqp::QueueBind& method);
  [[nodiscard]] Result<> on(const amqp::QueueUnbind& method);
  [[nodiscard]] Result<> on(const amqp::QueuePurge& method);
  [[nodiscard]] Result<> on(const amqp::QueueDelete& method);

 private:
  using Change = broker::Result<> (session::Topology::*)(const session::Topology::Binding&);

  [[nodiscard]] session::Topology topology() const { return session::Topology(session_); }
  [[nodiscard]] store::Store& store() const { return session_.broker().store(); }
  [[nodiscard]] Result<> change_binding(Change change, session::Topology::Binding binding);
  /// For a purge or delete. If true, the method is tried again in the next turn.
  [[nodiscard]] bool awaits_owed_moves(std::string_view queue);
  /// Sends `method` once `offset` is committed, or with `no_wait` has the close wait for it.
  template <typename Method>
  void reply(bool no_wait, store::Offset offset, const Method& method);
  template <typename Method>
  [[nodiscard]] Result<> reply_once_defined(Result<> done, bool no_wait, const Method& method);

  Channel& channel_;
  session::Session& session_;
  std::string last_queue_;
  broker::OwedMoves owed_moves_;
};

}  // namespace waybill::protocol::amqp091
