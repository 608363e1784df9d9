#pragma once

#include <memory>
#include <string>

#include "broker/parameters.h"
#include "broker/policies.h"
#include "broker/queues/queue.h"
#include "broker/removal.h"
#include "broker/routing/exchange.h"
#include "broker/routing/reply_addresses.h"
#include "broker/routing/route_search.h"
#include "broker/timers/timers.h"

namespace waybill::broker {

/// One namespace of exchanges, queues, bindings and policies. What is durable is written to the
/// store's catalog as it changes. Permissions and reserved names are the caller's to check.
class Vhost : public std::enable_shared_from_this<Vhost> {
 public:
  struct Info {
    std::string description;
    std::string tags;                ///< Separated by commas.
    std::string default_queue_type;  ///< Empty, "classic", "quorum" or "stream".
    bool protected_from_deletion = false;

    bool operator==(const Info&) const = default;
  };
  template <typename T>
  using ByName = StringMap<std::unique_ptr<T>>;

  Vhost(Broker& broker, ObjectId id, std::string name, Info info)
      : broker_(broker), id_(id), name_(std::move(name)), info_(std::move(info)) {}

  [[nodiscard]] Broker& broker() const { return broker_; }
  [[nodiscard]] ObjectId id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Change it through `Broker::put_vhost`.
  [[nodiscard]] const Info& info() const { return info_; }
  /// Nothing may be declared, bound or published in it any more.
  [[nodiscard]] bool deleted() const { return deleted_; }

  [[nodiscard]] Policies& policies() { return policies_; }
  [[nodiscard]] const Policies& policies() const { return policies_; }
  [[nodiscard]] Parameters& parameters() { return parameters_; }
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] Timers& timers() { return timers_; }
  [[nodiscard]] ReplyAddresses& reply_addresses() { return reply_addresses_; }
  [[nodiscard]] RouteSearch& route_search() { return route_search_; }
  /// Of the publish ids that have come from other brokers.
  [[nodiscard]] Lineages& lineages() { return lineages_; }
  [[nodiscard]] const Lineages& lineages() const { return lineages_; }

  /// In no order. To visit many, use a `HolderWalk`.
  [[nodiscard]] const ByName<Queue>& queues() const { return queues_; }
  [[nodiscard]] const ByName<Exchange>& exchanges() const { return exchanges_; }
  [[nodiscard]] HoldersByName& in_order(Kind kind) { return in_order_[static_cast<int>(kind)]; }

  [[nodiscard]] Queue* find_queue(std::string_view name) const {
    if (last_found_ == nullptr || last_found_->name() != name) last_found_ = find(queues_, name);
    return last_found_;
  }
  [[nodiscard]] Exchange* find_exchange(std::string_view name) const {
    return find(exchanges_, name);
  }
  /// The same, or `Fault::not_found`.
  [[nodiscard]] Result<Queue*> queue(std::string_view name) const;
  [[nodiscard]] Result<Exchange*> exchange(std::string_view name) const;
  /// "queue 'a' in vhost '/'"
  [[nodiscard]] std::string label(Kind kind, std::string_view name) const;

  /// Makes it, or checks that the one that exists is the same.
  [[nodiscard]] Result<Queue*> declare_queue(Declaration declaration);
  [[nodiscard]] Result<Exchange*> declare_exchange(Declaration declaration);

  /// Returns how many messages were ready.
  std::uint64_t delete_queue(Queue& queue);
  /// Deletes it as soon as it owes no dead letters, unless another client consumes from it by then.
  void delete_unused(Queue& queue);
  void delete_exchange(Exchange& exchange);
  /// Also deletes an auto-delete queue with its last consumer.
  void detach(Queue& queue, Consumer& consumer);

 private:
  friend class Broker;
  friend class Definitions;
  friend class Sampler;

  template <typename T>
  static T* find(const ByName<T>& all, std::string_view name) {
    const auto found = all.find(name);
    return found == all.end() ? nullptr : found->second.get();
  }

  Holder& add(Kind kind, ObjectId id, Declaration declaration);
  template <typename T>
  void retire(ByName<T>& all, T& holder);

  Broker& broker_;
  ObjectId id_;
  std::string name_;
  Info info_;
  bool deleted_ = false;
  std::array<HoldersByName, 2> in_order_;
  ByName<Queue> queues_;
  mutable Queue* last_found_ = nullptr;  ///< Publishes come in runs, and a hash costs more.
  ByName<Exchange> exchanges_;
  Policies policies_{*this, id_};
  Parameters parameters_{broker_, this};
  Timers timers_{broker_, id_};
  Removal removal_{*this, id_};
  ReplyAddresses reply_addresses_;
  RouteSearch route_search_;
  Lineages lineages_;
  std::unique_ptr<Sampler::Sum> history_;
};

}  // namespace waybill::broker
