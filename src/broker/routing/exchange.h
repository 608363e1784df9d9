#pragma once

#include <memory>
#include <set>
#include <string_view>
#include <tuple>

#include "broker/holder.h"
#include "broker/routing/router.h"
#include "broker/routing/shard_key.h"

namespace waybill::broker {

/// Routes by its bindings. A delayed exchange also holds messages, and routes them when due.
class Exchange final : public Holder {
 public:
  struct BindingOrder {
    using is_transparent = void;
    /// The destination's kind, name and id; then the routing key and the arguments.
    using Key = std::tuple<Kind, std::string_view, ObjectId, std::string_view, std::string_view>;

    [[nodiscard]] static Key key(const Binding& binding);
    [[nodiscard]] static const Key& key(const Key& given) { return given; }
    bool operator()(const auto& left, const auto& right) const { return key(left) < key(right); }
  };

  /// Requires that `check` accepts the declaration.
  Exchange(Vhost& vhost, ObjectId id, Declaration declaration);

  /// Checks the type, and the arguments that say whether and how it delays.
  [[nodiscard]] static Result<> check(const Declaration& declaration);

  /// The type that it routes by: never "x-delayed-message".
  [[nodiscard]] static std::string_view routing_type(const Declaration& declaration);
  [[nodiscard]] static Result<std::optional<ShardKey>> shard_key_of(
      const Declaration& declaration) {
    return ShardKey::of(routing_type(declaration), declaration.table());
  }
  [[nodiscard]] static bool delays(const Declaration& declaration);

  [[nodiscard]] bool delayed() const { return delayed_; }
  [[nodiscard]] bool is_topic() const { return topic_; }
  [[nodiscard]] bool routes_by_key() const {
    return topic_ || routing_type(declaration()) == "direct";
  }
  /// If there is one, its router takes that in place of the routing key.
  [[nodiscard]] const std::optional<ShardKey>& shard_key() const { return shard_key_; }
  [[nodiscard]] bool is_default() const { return name().empty(); }
  /// The destination of one may be `deleted`.
  [[nodiscard]] const std::set<Binding, BindingOrder>& bindings() const { return bindings_; }
  [[nodiscard]] Router& router() const { return *router_; }

  [[nodiscard]] Skip replay(const Row& row, const Message& message) override;

 private:
  friend class Bindings;

  void release(const Row& row, const Message& message) override;

  bool delayed_;
  bool topic_;
  std::optional<ShardKey> shard_key_;
  std::unique_ptr<Router> router_;
  std::set<Binding, BindingOrder> bindings_;
};

}  // namespace waybill::broker
