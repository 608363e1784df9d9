// The methods for exchanges, queues and bindings, with the permissions that each needs.

#include "base/text.h"
#include "broker/checks.h"
#include "broker/rights.h"
#include "broker/routing/bindings.h"
#include "server/channel.h"
#include "wire/amqp091/names.h"

namespace waybill::server {
namespace {

using access::Access;
using broker::Kind;

/// RabbitMQ drops line breaks from the names that it is asked to declare.
std::string without_line_breaks(std::string_view name) {
  std::string cleaned(name);
  std::erase_if(cleaned, [](char letter) { return letter == '\n' || letter == '\r'; });
  return cleaned;
}

Result<> check_not_default(std::string_view exchange) {
  if (!exchange.empty()) return {};
  return fail(ReplyCode::access_refused, "operation not permitted on the default exchange");
}

Result<> check_new_name(Kind kind, std::string_view name) {
  if (!is_utf8(name)) return fail(ReplyCode::frame_error, "Malformed UTF-8 in shortstr");
  return broker::check_unreserved(kind, name);
}

Result<> authorize_onward(Connection& connection, Kind kind, std::string_view name,
                          amqp::Table arguments) {
  const auto onward = broker::onward_exchange(kind, arguments);
  if (!onward) return {};
  return connection.authorize(Access::read, kind, name).and_then([&] {
    return connection.authorize(Access::write, Kind::exchange, *onward);
  });
}

std::uint32_t as_count(std::uint64_t count) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, UINT32_MAX));
}

}  // namespace

struct Channel::BindRequest {
  bool bind = true;
  std::string source;
  Kind kind{};
  std::string destination;
  std::string routing_key;
  amqp::Table arguments;
};

Result<std::string> Channel::queue_name(std::string_view given) const {
  if (!given.empty()) return without_line_breaks(given);
  if (!last_queue_.empty()) return last_queue_;
  return fail(ReplyCode::not_found, "no previously declared queue");
}

Result<broker::Queue*> Channel::usable_queue(std::string_view name) const {
  auto queue = vhost().queue(name);
  const auto owner = queue ? (*queue)->declaration().exclusive_to : 0;
  if (owner == 0 || owner == connection_.id()) return queue;
  return broker::refuse_locked(**queue);
}

Result<broker::Queue*> Channel::readable_queue(std::string_view given) {
  return queue_name(given).and_then([this](const std::string& name) {
    return connection_.authorize(Access::read, Kind::queue, name).and_then([&] {
      return usable_queue(name);
    });
  });
}

[[gnu::noinline]] Result<> Channel::authorize_topic(Access access, const broker::Exchange& exchange,
                                                    std::string_view routing_key) {
  const access::User* user = connection_.user();
  return user ? broker::check_topic_access(*user, access, exchange, routing_key) : Result<>();
}

Result<> Channel::on(const amqp::ExchangeDeclare& method) {
  const std::string name = without_line_breaks(method.exchange);
  Result<> result = check_not_default(name).and_then([&]() -> Result<> {
    if (method.passive) return vhost().exchange(name).map([](auto* /*found*/) {});
    const bool exists = vhost().find_exchange(name) != nullptr;
    return connection_.authorize(Access::configure, Kind::exchange, name)
        .and_then([&] { return exists ? Result<>() : check_new_name(Kind::exchange, name); })
        .and_then([&] {
          return exists ? Result<>()
                        : authorize_onward(connection_, Kind::exchange, name, method.arguments);
        })
        .and_then([&] {
          return vhost().declare_exchange({name, std::string(method.type), method.durable,
                                           method.auto_delete, method.internal, 0,
                                           std::string(method.arguments.raw())});
        })
        .map([](auto* /*declared*/) {});
  });
  return result ? reply_once_defined(method.no_wait, amqp::ExchangeDeclareOk{}) : result;
}

Result<> Channel::on(const amqp::ExchangeDelete& method) {
  const std::string name = without_line_breaks(method.exchange);
  if (auto allowed = check_not_default(name); !allowed) return allowed;
  if (auto allowed = broker::check_deletable(vhost(), name); !allowed) return allowed;
  if (auto allowed = connection_.authorize(Access::configure, Kind::exchange, name); !allowed) {
    return allowed;
  }
  if (broker::Exchange* exchange = vhost().find_exchange(name)) {
    if (auto idle = broker::check_delete(*exchange, method.if_unused); !idle) return idle;
    vhost().delete_exchange(*exchange);
  }
  return reply_once_defined(method.no_wait, amqp::ExchangeDeleteOk{});
}

Result<> Channel::change_binding(BindRequest request) {
  request.source = without_line_breaks(request.source);
  if (request.kind == Kind::queue) {
    auto name = queue_name(request.destination);
    if (!name) return tl::unexpected(name.error());
    if (request.destination.empty() && request.routing_key.empty()) request.routing_key = *name;
    request.destination = *name;
  }
  Result<> allowed =
      connection_.authorize(Access::write, request.kind, request.destination)
          .and_then([&] { return check_not_default(request.source); })
          .and_then([&] { return check_not_default(request.destination); })
          .and_then(
              [&] { return connection_.authorize(Access::read, Kind::exchange, request.source); });
  if (!allowed) return allowed;

  const auto as_holder = [](auto* found) -> broker::Holder* { return found; };
  const auto source = vhost().exchange(request.source);
  const auto destination = request.kind == Kind::queue
                               ? usable_queue(request.destination).map(as_holder)
                               : vhost().exchange(request.destination).map(as_holder);
  if (!source || !destination) {
    const amqp::Error& error = source ? destination.error() : source.error();
    if (!request.bind && error.code == ReplyCode::not_found) return {};
    return tl::unexpected(error);
  }
  return authorize_topic(Access::read, **source, request.routing_key).and_then([&]() -> Result<> {
    if (request.bind) {
      return broker::Bindings::bind(**source, **destination, request.routing_key,
                                    request.arguments);
    }
    broker::Bindings::unbind(**source, **destination, request.routing_key, request.arguments);
    return {};
  });
}

Result<> Channel::on(const amqp::ExchangeBind& method) {
  return change_binding({true, std::string(method.source), Kind::exchange,
                         without_line_breaks(method.destination), std::string(method.routing_key),
                         method.arguments})
      .and_then([&] { return reply_once_defined(method.no_wait, amqp::ExchangeBindOk{}); });
}

Result<> Channel::on(const amqp::ExchangeUnbind& method) {
  return change_binding({false, std::string(method.source), Kind::exchange,
                         without_line_breaks(method.destination), std::string(method.routing_key),
                         method.arguments})
      .and_then([&] { return reply_once_defined(method.no_wait, amqp::ExchangeUnbindOk{}); });
}

Result<> Channel::on(const amqp::QueueBind& method) {
  return change_binding({true, std::string(method.exchange), Kind::queue, std::string(method.queue),
                         std::string(method.routing_key), method.arguments})
      .and_then([&] { return reply_once_defined(method.no_wait, amqp::QueueBindOk{}); });
}

Result<> Channel::on(const amqp::QueueUnbind& method) {
  return change_binding({false, std::string(method.exchange), Kind::queue,
                         std::string(method.queue), std::string(method.routing_key),
                         method.arguments})
      .and_then([&] { return reply_once_defined(false, amqp::QueueUnbindOk{}); });
}

Result<broker::Queue*> Channel::make_queue(const amqp::QueueDeclare& method, std::string name) {
  const bool exists = vhost().find_queue(name) != nullptr;
  const bool named_here = name.empty();
  if (named_here) {
    if (method.arguments.find("x-queue-type").value_or(amqp::Value()).raw == "quorum") {
      return fail(ReplyCode::precondition_failed,
                  "Cannot declare a server-named queue for type rabbit_quorum_queue");
    }
    name = random_name(amqp::kServerNamedPrefix);
  }
  return connection_.authorize(Access::configure, Kind::queue, name)
      .and_then([&] { return named_here ? Result<>() : check_new_name(Kind::queue, name); })
      .and_then([&] {
        return exists ? Result<>()
                      : authorize_onward(connection_, Kind::queue, name, method.arguments);
      })
      .and_then([&] {
        return vhost().declare_queue({.name = name,
                                      .durable = method.durable,
                                      .auto_delete = method.auto_delete,
                                      .exclusive_to = method.exclusive ? connection_.id() : 0,
                                      .arguments = std::string(method.arguments.raw())});
      });
}

Result<> Channel::on(const amqp::QueueDeclare& method) {
  const std::string name = without_line_breaks(method.queue);
  if (name.starts_with(broker::kReplyQueue)) {
    // A server asks this to learn whether the client is still waiting for its reply.
    if (name != broker::kReplyQueue && vhost().reply_addresses().find(name) == nullptr) {
      return vhost().queue(name).map([](auto* /*none*/) {});
    }
    if (!method.no_wait) send(amqp::QueueDeclareOk{name, 0, 1});
    return {};
  }
  const auto declared = method.passive ? usable_queue(name) : make_queue(method, name);
  if (!declared) return tl::unexpected(declared.error());
  broker::Queue& queue = **declared;
  queue.touch();
  last_queue_ = queue.name();
  if (queue.declaration().exclusive_to != 0) connection_.own(queue);
  if (method.no_wait) {
    connection_.changes().note();
    return {};
  }
  send_when_committed(queue.stored() ? store_.catalog_end() : store::Offset{},
                      amqp::QueueDeclareOk{queue.name(), as_count(queue.ready().count),
                                           as_count(queue.consumers().size())});
  return {};
}

Result<> Channel::on(const amqp::QueuePurge& method) {
  return readable_queue(method.queue).map([&](broker::Queue* queue) {
    const auto purged = queue->purge();
    if (method.no_wait) return connection_.changes().note();
    send_when_committed(queue->stored() ? store_.end() : store::Offset{},
                        amqp::QueuePurgeOk{as_count(purged)});
  });
}

Result<> Channel::on(const amqp::QueueDelete& method) {
  const auto queue = queue_name(method.queue).and_then([this](const std::string& name) {
    return connection_.authorize(Access::configure, Kind::queue, name)
        .and_then([&]() -> Result<broker::Queue*> {
          return vhost().find_queue(name) == nullptr ? nullptr : usable_queue(name);
        });
  });
  if (!queue) return tl::unexpected(queue.error());
  std::uint64_t ready = 0;
  if (*queue != nullptr) {
    auto idle = broker::check_delete(**queue, method.if_unused, method.if_empty);
    if (!idle) return idle;
    ready = vhost().delete_queue(**queue);
  }
  return reply_once_defined(method.no_wait, amqp::QueueDeleteOk{as_count(ready)});
}

}  // namespace waybill::server
