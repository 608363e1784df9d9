#pragma once

#include <concepts>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "access/users.h"
#include "broker/scheduler.h"
#include "broker/vhost.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {

/// The exchange is in this vhost alone, and tells of all.
inline constexpr std::string_view kEventVhost = "/";
inline constexpr std::string_view kEventExchange = "amq.rabbitmq.event";

/// Tells what happens in the broker, as messages with no body to `amq.rabbitmq.event`. They are
/// published in order by a task, so `emit` is safe in the middle of any change.
class Events final : private Task {
 public:
  /// While it lives, what happens is that user's doing. The name must outlive it.
  class Actor {
   public:
    Actor(Events& events, std::string_view user)
        : events_(events), outer_(std::exchange(events.actor_, user)) {}
    Actor(const Actor&) = delete;
    Actor& operator=(const Actor&) = delete;
    ~Actor() { events_.actor_ = outer_; }

   private:
    Events& events_;
    std::string_view outer_;
  };

  explicit Events(Broker& broker) : Task(Stage::background, {}), broker_(broker) {}

  /// Call it whenever `kEventVhost` has come or gone. It gives that vhost the exchange.
  void attach();

  /// Each subject adds its headers. It is an object of the broker, or a function that takes the
  /// `amqp::TableBuilder`. While nothing is bound, none is looked at.
  void emit(std::string_view key, const auto&... subjects) {
    if (exchange_ == nullptr || exchange_->bindings().empty()) return;
    amqp::TableBuilder headers;
    (describe(headers, subjects), ...);
    enqueue(key, headers);
  }

  /// These choose the key themselves. `exists` is false for a removal.
  void on_change(const access::Users::Change& change);
  void on_change(const Vhost& vhost, const Policy& policy, bool exists);
  void on_change(const Vhost* vhost, const Parameter& parameter, bool exists);

 private:
  struct Pending {
    std::string key;
    std::string properties;
  };

  static void describe(amqp::TableBuilder& headers, const Vhost& vhost);
  static void describe(amqp::TableBuilder& headers, const Holder& holder);
  static void describe(amqp::TableBuilder& headers, const Binding& binding);
  static void describe(amqp::TableBuilder& headers,
                       const std::invocable<amqp::TableBuilder&> auto& add) {
    add(headers);
  }

  void enqueue(std::string_view key, amqp::TableBuilder& headers);
  [[nodiscard]] Progress run() override;
  [[nodiscard]] bool publish_first();

  Broker& broker_;
  Exchange* exchange_ = nullptr;
  std::string_view actor_;
  std::deque<Pending> pending_;
  std::size_t pending_bytes_ = 0;
  bool is_dropping_ = false;
};

}  // namespace waybill::broker
