#include "broker/routing/router.h"

#include "broker/routing/federation_router.h"
#include "wire/amqp091/names.h"

namespace waybill::broker {
namespace {

class DirectRouter final : public Router {
 public:
  void add(const Binding& binding) override { by_key_[binding.routing_key].add(binding); }

  void remove(const Binding& binding) override {
    const auto entry = by_key_.find(binding.routing_key);
    entry->second.remove(binding);
    if (entry->second.empty()) by_key_.erase(entry);
  }

  Work match(std::string_view routing_key, amqp::Table /*headers*/, Matches& found) override {
    const auto entry = by_key_.find(routing_key);
    if (entry != by_key_.end()) entry->second.append_to(found);
    return cost::kRow;
  }

 private:
  StringMap<Destinations> by_key_;
};

class FanoutRouter final : public Router {
 public:
  void add(const Binding& binding) override { all_.add(binding); }
  void remove(const Binding& binding) override { all_.remove(binding); }

  Work match(std::string_view /*routing_key*/, amqp::Table /*headers*/, Matches& found) override {
    all_.append_to(found);
    return 0;
  }

 private:
  Destinations all_;
};

}  // namespace

std::unique_ptr<Router> make_router(std::string_view type, amqp::Table arguments) {
  if (type == "direct") return std::make_unique<DirectRouter>();
  if (type == "fanout") return std::make_unique<FanoutRouter>();
  if (type == "topic") return make_topic_router();
  if (type == "headers") return make_headers_router();
  if (type == amqp::federation::kExchangeType) return make_federation_router(arguments);
  return make_sharding_router(type);
}

}  // namespace waybill::broker
