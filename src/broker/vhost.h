#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "broker/policy.h"
#include "broker/queues/queue.h"
#include "broker/routing/exchange.h"

namespace waybill::broker {

inline constexpr std::string_view kReplyQueue = "amq.rabbitmq.reply-to";

/// How many random letters end a name that the broker makes up.
inline constexpr std::size_t kRandomNameLetters = 22;

/// Whether `key` has the form of the address of a direct reply.
constexpr bool is_reply_address(std::string_view key) {
  return key.starts_with(kReplyQueue) && key.size() == kReplyQueue.size() + 1 + kRandomNameLetters;
}

/// One namespace of exchanges, queues, bindings and policies. What is durable is written to the
/// store's catalog as it changes. Permissions and reserved names are the caller's to check.
class Vhost {
 public:
  struct Info {
    std::string description;
    std::string tags;                ///< Separated by commas.
    std::string default_queue_type;  ///< Empty, "classic" or "quorum".
  };

  template <typename T>
  using ByName = StringMap<std::unique_ptr<T>>;
  using Policies = std::map<std::string, Policy, std::less<>>;

  Vhost(Broker& broker, ObjectId id, std::string name, Info info)
      : info(std::move(info)), broker_(broker), id_(id), name_(std::move(name)) {}

  [[nodiscard]] Broker& broker() const { return broker_; }
  [[nodiscard]] ObjectId id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// In no order.
  [[nodiscard]] const ByName<Queue>& queues() const { return queues_; }
  [[nodiscard]] const ByName<Exchange>& exchanges() const { return exchanges_; }
  [[nodiscard]] const Policies& policies() const { return policies_; }

  [[nodiscard]] Queue* find_queue(std::string_view name) const {
    if (last_found_ == nullptr || last_found_->name() != name) last_found_ = find(queues_, name);
    return last_found_;
  }
  [[nodiscard]] Exchange* find_exchange(std::string_view name) const {
    return find(exchanges_, name);
  }

  /// The same, or RabbitMQ's 404.
  [[nodiscard]] Result<Queue*> queue(std::string_view name) const;
  [[nodiscard]] Result<Exchange*> exchange(std::string_view name) const;

  /// "queue 'a' in vhost '/'"
  [[nodiscard]] std::string label(Kind kind, std::string_view name) const;

  /// What `declare_queue` or `declare_exchange` would answer. Changes nothing.
  [[nodiscard]] Result<> check(Kind kind, const Declaration& declaration) const;

  /// Makes it, or checks that the one that exists is the same.
  [[nodiscard]] Result<Queue*> declare_queue(Declaration declaration);
  [[nodiscard]] Result<Exchange*> declare_exchange(Declaration declaration);

  /// The error for an exclusive queue that belongs to another connection.
  [[nodiscard]] static tl::unexpected<amqp::Error> refuse_locked(const Holder& queue);

  /// Fails with RabbitMQ's 406 if a guard that is asked for does not hold.
  [[nodiscard]] static Result<> check_delete(const Queue& queue, bool if_unused, bool if_empty);
  [[nodiscard]] static Result<> check_delete(const Exchange& exchange, bool if_unused);

  /// Returns how many messages were ready.
  std::uint64_t delete_queue(Queue& queue);
  void delete_exchange(Exchange& exchange);

  /// Also deletes an auto-delete queue with its last consumer.
  void detach(Queue& queue, Consumer& consumer);

  /// Binding twice is the same as once, and unbinding what is not bound is no error.
  [[nodiscard]] Result<> bind(Exchange& source, Holder& destination, std::string_view routing_key,
                              amqp::Table arguments);
  void unbind(Exchange& source, Holder& destination, std::string_view routing_key,
              amqp::Table arguments);

  /// Setting a policy to what it is changes nothing.
  void put_policy(Policy policy);

  /// The policy that wins among those that cover `holder`, leaving out the one named `except`.
  [[nodiscard]] const Policy* policy_for(const Holder& holder,
                                         const std::string* except = nullptr) const;

  /// Works out the settings of `holder` anew.
  void apply_policy(Holder& holder) const;

  /// False if there was none.
  bool delete_policy(std::string_view name);

  /// For direct reply-to: the consumers by their addresses.
  StringMap<Consumer*> reply_consumers;
  [[nodiscard]] Consumer* find_reply_consumer(std::string_view address) const;

  /// Change it through `Broker::put_vhost`.
  Info info;

 private:
  friend class Broker;
  friend class Definitions;

  template <typename T>
  static T* find(const ByName<T>& all, std::string_view name) {
    const auto found = all.find(name);
    return found == all.end() ? nullptr : found->second.get();
  }

  [[nodiscard]] Declaration with_defaults(Declaration declaration) const;
  [[nodiscard]] Result<> check_same(const Holder& current, const Declaration& declaration) const;
  Holder& add(Kind kind, ObjectId id, Declaration declaration);
  static const Binding* link(Binding binding);
  static void unlink(const Binding& binding);
  void retire(Holder& first);
  void apply_policies(const Policy* changed);
  void clear();

  Broker& broker_;
  ObjectId id_;
  std::string name_;
  ByName<Queue> queues_;
  mutable Queue* last_found_ = nullptr;  ///< Publishes come in runs, and a hash costs more.
  ByName<Exchange> exchanges_;
  Policies policies_;
};

}  // namespace waybill::broker
