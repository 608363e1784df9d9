// The exchanges that give each message to one of their destinations.

#include <charconv>

#include "broker/routing/lottery.h"
#include "broker/routing/router.h"

namespace waybill::broker {
namespace {

class LotteryRouter : public Router {
 public:
  [[nodiscard]] bool shards() const override { return true; }
  void add(const Binding& binding) override { change(binding, 1); }
  void remove(const Binding& binding) override { change(binding, -1); }

  Work match(std::string_view key, amqp::Table /*headers*/, Matches& found) override {
    if (Holder* winner = lottery_.winner_for(key)) found.holders.push_back(winner);
    return cost::kMessage + cost::bytes(key.size()) + (2 * lottery_.size());
  }

 protected:
  /// `sign` is 1 to add the binding, and -1 to remove it.
  virtual void change(const Binding& binding, int sign) = 0;

  Lottery lottery_;
};

class ConsistentHashRouter final : public LotteryRouter {
 public:
  [[nodiscard]] Result<> check_route(Kind /*destination*/, std::string_view key) const override {
    return weight_in(key).map([](std::int64_t /*weight*/) {});
  }

 private:
  static Result<std::int64_t> weight_in(std::string_view key) {
    std::int64_t weight = 0;
    const auto [end, error] =
        std::from_chars(key.begin() + (key.starts_with('+') ? 1 : 0), key.end(), weight);
    if (error != std::errc() || end != key.end()) {
      return fail(Fault::invalid, "The binding key must be an integer: '{}'", key);
    }
    if (weight < 1) return fail(Fault::invalid, "The binding key must be greater than 0");
    return weight;
  }

  void change(const Binding& binding, int sign) override {
    lottery_.add_weight(&binding, *binding.destination, sign * *weight_in(binding.routing_key));
  }
};

/// A destination's weight is the number of its bindings.
class ModulusHashRouter final : public LotteryRouter {
  void change(const Binding& binding, int sign) override {
    lottery_.add_weight(binding.destination, *binding.destination, sign);
  }
};

/// Its key is a message's schedule key, so that a replacement or a cancel finds the first message.
class RandomRouter : public LotteryRouter {
 public:
  Work match(std::string_view key, amqp::Table headers, Matches& found) override {
    if (!key.empty()) return LotteryRouter::match(key, headers, found);
    if (Holder* chosen = lottery_.any()) found.holders.push_back(chosen);
    return cost::kRow;
  }

 private:
  void change(const Binding& binding, int sign) override {
    lottery_.add_weight(&binding, *binding.destination, sign);
  }
};

/// One node serves all queues, so every one is local.
class LocalRandomRouter final : public RandomRouter {
 public:
  [[nodiscard]] Result<> check_route(Kind destination, std::string_view key) const override {
    if (!key.empty()) return fail(Fault::invalid, "Non empty binding '{}' key not permitted", key);
    if (destination == Kind::queue) return {};
    return fail(Fault::invalid, "only a queue can be bound to an x-local-random exchange");
  }
};

}  // namespace

std::unique_ptr<Router> make_sharding_router(std::string_view type) {
  if (type == kConsistentHashType) return std::make_unique<ConsistentHashRouter>();
  if (type == kModulusHashType) return std::make_unique<ModulusHashRouter>();
  if (type == kRandomType) return std::make_unique<RandomRouter>();
  if (type == kLocalRandomType) return std::make_unique<LocalRandomRouter>();
  return nullptr;
}

}  // namespace waybill::broker
