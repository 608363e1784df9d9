#include "broker/routing/dead_ends.h"

#include <algorithm>

#include "broker/broker.h"

namespace waybill::broker {
namespace {

constexpr Work kDeadEndWorkMax = 500'000;

/// Follows the dead letters of one queue.
class DeadLetterPath {
 public:
  DeadLetterPath(const Queue& queue, Exchange& exchange)
      : queue_(queue), first_(exchange), search_(queue.vhost().route_search()) {}

  [[nodiscard]] std::optional<DeadEnd> check() {
    const Reach by_any_key = follow(std::nullopt);
    if (!by_any_key.some_queue) return DeadEnd{DeadEnd::Cause::no_binding};
    if (by_any_key.itself) return DeadEnd{DeadEnd::Cause::itself};
    if (const auto& key = queue_.settings().dead_letter_key) return check_key(*key);
    if (queue_.inbound().empty()) return check_key(queue_.name());
    for (const Binding* binding : queue_.inbound()) {
      meter_.add(cost::kLookUp);
      if (is_spent()) break;
      if (binding->source->deleted() || !binding->source->routes_by_key()) continue;
      auto found = check_key(binding->routing_key);
      if (found && (found->cause == DeadEnd::Cause::itself || !may_route_some_key_of(*binding))) {
        return found;
      }
    }
    return std::nullopt;
  }

 private:
  struct Reach {
    bool some_queue = false;
    bool itself = false;  ///< For certain, and with no delay.
  };

  [[nodiscard]] bool is_spent() const { return meter_.done() >= stop_at_; }

  [[nodiscard]] std::optional<DeadEnd> check_key(std::string_view key) {
    const Reach reach = follow(key);
    if (!reach.some_queue) return DeadEnd{DeadEnd::Cause::no_route, std::string(key)};
    return reach.itself ? std::optional(DeadEnd{DeadEnd::Cause::itself}) : std::nullopt;
  }

  /// A pattern lets in many keys, and one of them may have a route though its own text has none.
  [[nodiscard]] bool may_route_some_key_of(const Binding& inbound) const {
    if (!inbound.source->is_topic() || inbound.routing_key.find_first_of("*#") == std::string::npos)
      return false;
    return first_.is_default() || !first_.routes_by_key() || first_.settings().alternate_exchange ||
           std::ranges::any_of(first_.bindings(), [&](const Binding& onward) {
             meter_.add(cost::kLookUp + (inbound.routing_key.size() * onward.routing_key.size()));
             return is_spent() || topics_overlap(inbound.routing_key, onward.routing_key);
           });
  }

  /// Without a key, it goes wherever some key might.
  [[nodiscard]] Reach follow(std::optional<std::string_view> key) {
    if (first_.is_default()) {
      const Queue* to = key ? queue_.vhost().find_queue(*key) : nullptr;
      return {!key || to != nullptr, to == &queue_};
    }
    Reach reach;
    bool certain = true;
    search_.begin(first_);
    for (std::size_t at = 0; at < search_.size(); ++at) {
      meter_.add(cost::kRow);
      if (is_spent()) return {.some_queue = true};
      if (search_[at].kind() == Kind::queue) {
        reach = {true, reach.itself || &search_[at] == &queue_};
        continue;
      }
      auto& exchange = static_cast<Exchange&>(search_[at]);
      const bool by_key = key && exchange.routes_by_key();
      const bool exact = by_key || Exchange::routing_type(exchange.declaration()) == "fanout";
      certain &= exact && !exchange.delayed();
      const bool routed = by_key ? add_matches(exchange, *key) : add_all(exchange, reach);
      const auto& alternate = exchange.settings().alternate_exchange;
      if (!alternate || alternate->empty() || (routed && exact)) continue;
      if (Exchange* other = queue_.vhost().find_exchange(*alternate)) search_.add(*other);
    }
    return {reach.some_queue, reach.itself && certain};
  }

  bool add_matches(Exchange& exchange, std::string_view key) {
    return search_.add_found([&](Matches& found) {
      meter_.add(exchange.router().match(key, {}, found));
      meter_.add(found.holders.size() * cost::kRowScan);
    });
  }

  /// The bindings to queues come first. There may be very many, so they are not walked.
  bool add_all(const Exchange& exchange, Reach& reach) {
    using Key = Exchange::BindingOrder::Key;
    const auto& all = exchange.bindings();
    meter_.add(2 * cost::kLookUp);
    const auto own = all.lower_bound(Key(Kind::queue, queue_.name(), queue_.id(), "", ""));
    reach.itself |= own != all.end() && own->destination == &queue_;
    auto onward = all.lower_bound(Key(Kind::exchange, "", {}, "", ""));
    reach.some_queue |= onward != all.begin();
    for (; onward != all.end() && !is_spent(); ++onward) {
      meter_.add(cost::kLookUp);
      if (!onward->destination->deleted()) search_.add(*onward->destination);
    }
    return !all.empty();
  }

  const Queue& queue_;
  Exchange& first_;
  RouteSearch& search_;
  WorkMeter& meter_ = queue_.broker().meter();
  Work stop_at_ = meter_.done() + kDeadEndWorkMax;
};

}  // namespace

std::optional<DeadEnd> find_dead_end(const Queue& queue) {
  const auto& name = queue.settings().dead_letter_exchange;
  if (!name) return std::nullopt;
  Exchange* exchange = queue.vhost().find_exchange(*name);
  if (exchange == nullptr) return DeadEnd{DeadEnd::Cause::no_exchange};
  return DeadLetterPath(queue, *exchange).check();
}

}  // namespace waybill::broker
