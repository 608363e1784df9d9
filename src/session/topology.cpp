#include "session/topology.h"

#include "base/text.h"
#include "broker/checks.h"
#include "broker/limits.h"
#include "broker/routing/bindings.h"
#include "wire/amqp091/names.h"

namespace waybill::session {
namespace {

using access::Access;
using broker::Kind;

Result<> check_not_default(std::string_view exchange) {
  if (!exchange.empty()) return {};
  return fail(Fault::forbidden, "operation not permitted on the default exchange");
}

Result<> check_new_name(Kind kind, std::string_view name) {
  if (!is_utf8(name)) return fail(Fault::malformed, "Malformed UTF-8 in shortstr");
  return check_unreserved(kind, name);
}

}  // namespace

Result<broker::Exchange*> Topology::exchange(std::string_view name) const {
  return check_not_default(name).and_then([&] { return vhost_.exchange(name); });
}

Result<broker::Queue*> Topology::queue(std::string_view name) const {
  auto queue = vhost_.queue(name);
  const auto owner = queue ? (*queue)->declaration().exclusive_to : 0;
  if (owner == 0 || owner == session_.id()) return queue;
  return broker::refuse_locked(**queue);
}

Result<broker::Queue*> Topology::readable_queue(std::string_view name) const {
  return rights_.check(Access::read, Kind::queue, name).and_then([&] { return queue(name); });
}

Result<> Topology::check_new(Kind kind, const broker::Declaration& declaration) const {
  return rights_.check_onward(kind, declaration)
      .and_then([&]() -> Result<> {
        if (kind != Kind::queue) return {};
        return check_queue_limit(vhost_, declaration.name, vhost_.queues().size(),
                                 vhost_limit(vhost_, broker::kMaxQueues));
      })
      .and_then([&] {
        return session_.sessions().memory().admit_object(name_of(kind),
                                                         declaration.arguments.size());
      });
}

Result<broker::Exchange*> Topology::declare_exchange(broker::Declaration declaration) {
  const auto actor = session_.act();
  const std::string& name = declaration.name;
  return check_not_default(name)
      .and_then([&] { return rights_.check(Access::configure, Kind::exchange, name); })
      .and_then([&]() -> Result<> {
        if (vhost_.find_exchange(name) != nullptr) return {};
        return check_new_name(Kind::exchange, name).and_then([&] {
          return check_new(Kind::exchange, declaration);
        });
      })
      .and_then([&] { return vhost_.declare_exchange(std::move(declaration)); });
}

Result<broker::Queue*> Topology::declare_queue(broker::Declaration declaration, bool exclusive) {
  const auto actor = session_.act();
  std::string& name = declaration.name;
  const bool named_here = name.empty();
  declaration.exclusive_to = exclusive ? session_.id() : 0;
  if (named_here) {
    // Unlike a quorum queue, a stream is refused also where it is only the default.
    if (vhost_.info().default_queue_type == "stream") {
      declaration.arguments = broker::with_queue_type("stream", declaration).arguments;
    }
    const auto type = declaration.table().find("x-queue-type").value_or(amqp::Value()).raw;
    if (type == "quorum" || type == "stream") {
      return fail(Fault::invalid, "Cannot declare a server-named queue for type rabbit_{}_queue",
                  type);
    }
    name = random_name(amqp::kServerNamedPrefix);
    session_.broker().meter().add(cost::kSystemCall);
  }
  auto declared =
      rights_.check(Access::configure, Kind::queue, name)
          .and_then([&] { return named_here ? Result<>() : check_new_name(Kind::queue, name); })
          .and_then([&] {
            return vhost_.find_queue(name) != nullptr ? Result<>()
                                                      : check_new(Kind::queue, declaration);
          })
          .and_then([&] { return vhost_.declare_queue(std::move(declaration)); });
  if (declared && (*declared)->declaration().exclusive_to != 0) session_.own(**declared);
  return declared;
}

Result<> Topology::delete_exchange(std::string_view name, bool if_unused) {
  const auto actor = session_.act();
  return check_not_default(name)
      .and_then([&] { return check_deletable(vhost_, name); })
      .and_then([&] { return rights_.check(Access::configure, Kind::exchange, name); })
      .and_then([&]() -> Result<> {
        broker::Exchange* found = vhost_.find_exchange(name);
        if (found == nullptr) return {};
        return broker::check_delete(*found, if_unused).map([&] { vhost_.delete_exchange(*found); });
      });
}

Result<std::uint64_t> Topology::delete_queue(std::string_view name, bool if_unused, bool if_empty) {
  const auto actor = session_.act();
  return rights_.check(Access::configure, Kind::queue, name)
      .and_then([&]() -> Result<std::uint64_t> {
        if (vhost_.find_queue(name) == nullptr) return 0;
        return queue(name).and_then([&](broker::Queue* found) {
          return broker::check_delete(*found, if_unused, if_empty).map([&] {
            return vhost_.delete_queue(*found);
          });
        });
      });
}

Result<Topology::Ends> Topology::ends_of(const Binding& binding) const {
  const auto as_holder = [](auto* found) -> broker::Holder* { return found; };
  Ends ends;
  return rights_.check(Access::write, binding.kind, binding.destination)
      .and_then([&] { return check_not_default(binding.source); })
      .and_then([&] { return check_not_default(binding.destination); })
      .and_then([&] { return rights_.check(Access::read, Kind::exchange, binding.source); })
      .and_then([&] { return vhost_.exchange(binding.source); })
      .and_then([&](broker::Exchange* source) {
        ends.source = source;
        return binding.kind == Kind::queue ? queue(binding.destination).map(as_holder)
                                           : vhost_.exchange(binding.destination).map(as_holder);
      })
      .and_then([&](broker::Holder* destination) {
        ends.destination = destination;
        return rights_.check_topic(Access::read, *ends.source, binding.routing_key);
      })
      .map([&] { return ends; });
}

Result<> Topology::bind(const Binding& binding) {
  const auto actor = session_.act();
  return ends_of(binding).and_then([&](Ends ends) {
    using broker::Bindings;
    Memory& memory = session_.sessions().memory();
    const std::string_view key = binding.routing_key;
    // A client that reconnects must be able to repeat those that it has.
    const bool grows = memory.is_low() &&
                       !Bindings::exists(*ends.source, *ends.destination, key, binding.arguments);
    return (grows ? memory.admit_object("binding", binding.arguments.raw().size()) : Result<>())
        .and_then([&] {
          return Bindings::bind(*ends.source, *ends.destination, key, binding.arguments);
        });
  });
}

Result<> Topology::unbind(const Binding& binding) {
  const auto actor = session_.act();
  const auto ends = ends_of(binding);
  if (!ends && ends.error().fault == Fault::not_found) return {};
  return ends.map([&](Ends found) {
    broker::Bindings::unbind(*found.source, *found.destination, binding.routing_key,
                             binding.arguments);
  });
}

}  // namespace waybill::session
