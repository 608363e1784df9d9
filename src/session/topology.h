#pragma once

#include <string_view>

#include "session/session.h"

namespace waybill::session {

/// What a session may do to queues, exchanges and bindings, with the rights that each step needs.
/// A change is safe once the store has committed its `catalog_end`.
class Topology {
 public:
  struct Binding {
    std::string_view source;
    broker::Kind kind{};  ///< Of the destination.
    std::string_view destination;
    std::string_view routing_key;
    amqp::Table arguments;
  };

  explicit Topology(Session& session)
      : session_(session), vhost_(session.vhost()), rights_(session.rights()) {}

  /// These two need no right, but fail for the default exchange and for another's exclusive queue.
  [[nodiscard]] Result<broker::Exchange*> exchange(std::string_view name) const;
  [[nodiscard]] Result<broker::Queue*> queue(std::string_view name) const;
  [[nodiscard]] Result<broker::Queue*> readable_queue(std::string_view name) const;

  [[nodiscard]] Result<broker::Exchange*> declare_exchange(broker::Declaration declaration);
  /// The broker names a queue that has no name.
  [[nodiscard]] Result<broker::Queue*> declare_queue(broker::Declaration declaration,
                                                     bool exclusive);

  /// Deleting or unbinding what does not exist is no error.
  [[nodiscard]] Result<> delete_exchange(std::string_view name, bool if_unused);
  /// Returns how many messages were ready.
  [[nodiscard]] Result<std::uint64_t> delete_queue(std::string_view name, bool if_unused,
                                                   bool if_empty);
  [[nodiscard]] Result<> bind(const Binding& binding);
  [[nodiscard]] Result<> unbind(const Binding& binding);

 private:
  struct Ends {
    broker::Exchange* source = nullptr;
    broker::Holder* destination = nullptr;
  };

  [[nodiscard]] Result<> check_new(broker::Kind kind, const broker::Declaration& declaration) const;
  [[nodiscard]] Result<Ends> ends_of(const Binding& binding) const;

  Session& session_;
  broker::Vhost& vhost_;
  const Rights& rights_;
};

}  // namespace waybill::session
