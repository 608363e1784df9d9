#include "protocol/amqp091/declaring.h"

#include <algorithm>

#include "broker/streams/request.h"

namespace waybill::protocol::amqp091 {
namespace {

using broker::Kind;
using session::Topology;

/// RabbitMQ drops line breaks from the names that it is given.
std::string without_line_breaks(std::string_view name) {
  std::string cleaned(name);
  std::erase_if(cleaned, [](char letter) { return letter == '\n' || letter == '\r'; });
  return cleaned;
}

std::uint32_t as_count(std::uint64_t count) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, UINT32_MAX));
}

}  // namespace

Result<std::string> Declaring::queue_name(std::string_view given) const {
  if (!given.empty()) return without_line_breaks(given);
  if (!last_queue_.empty()) return last_queue_;
  return fail(ReplyCode::not_found, "no previously declared queue");
}

template <typename Method>
void Declaring::reply(bool no_wait, store::Offset offset, const Method& method) {
  no_wait ? session_.changes().note() : channel_.send_when_committed(offset, method);
}

template <typename Method>
Result<> Declaring::reply_once_defined(Result<> done, bool no_wait, const Method& method) {
  if (done) reply(no_wait, store().catalog_end(), method);
  return done;
}

Result<> Declaring::on(const amqp::ExchangeDeclare& method) {
  std::string name = without_line_breaks(method.exchange);
  const auto declared =
      method.passive
          ? topology().exchange(name)
          : topology().declare_exchange({.name = std::move(name),
                                         .type = std::string(method.type),
                                         .durable = method.durable,
                                         .auto_delete = method.auto_delete,
                                         .internal = method.internal,
                                         .arguments = std::string(method.arguments.raw())});
  if (!declared) return refuse(declared.error());
  return reply_once_defined({}, method.no_wait, amqp::ExchangeDeclareOk{});
}

Result<> Declaring::on(const amqp::ExchangeDelete& method) {
  auto deleted = topology().delete_exchange(without_line_breaks(method.exchange), method.if_unused);
  return reply_once_defined(with_reply_code(std::move(deleted)), method.no_wait,
                            amqp::ExchangeDeleteOk{});
}

Result<> Declaring::change_binding(Change change, Topology::Binding binding) {
  const std::string source = without_line_breaks(binding.source);
  const auto destination = binding.kind == Kind::queue ? queue_name(binding.destination)
                                                       : without_line_breaks(binding.destination);
  if (!destination) return tl::unexpected(destination.error());
  if (binding.destination.empty() && binding.routing_key.empty())
    binding.routing_key = *destination;
  binding.source = source;
  binding.destination = *destination;
  return with_reply_code((topology().*change)(binding));
}

Result<> Declaring::on(const amqp::ExchangeBind& method) {
  const Topology::Binding binding{method.source, Kind::exchange, method.destination,
                                  method.routing_key, method.arguments};
  return reply_once_defined(change_binding(&Topology::bind, binding), method.no_wait,
                            amqp::ExchangeBindOk{});
}

Result<> Declaring::on(const amqp::ExchangeUnbind& method) {
  const Topology::Binding binding{method.source, Kind::exchange, method.destination,
                                  method.routing_key, method.arguments};
  return reply_once_defined(change_binding(&Topology::unbind, binding), method.no_wait,
                            amqp::ExchangeUnbindOk{});
}

Result<> Declaring::on(const amqp::QueueBind& method) {
  const Topology::Binding binding{method.exchange, Kind::queue, method.queue, method.routing_key,
                                  method.arguments};
  return reply_once_defined(change_binding(&Topology::bind, binding), method.no_wait,
                            amqp::QueueBindOk{});
}

Result<> Declaring::on(const amqp::QueueUnbind& method) {
  const Topology::Binding binding{method.exchange, Kind::queue, method.queue, method.routing_key,
                                  method.arguments};
  return reply_once_defined(change_binding(&Topology::unbind, binding), false,
                            amqp::QueueUnbindOk{});
}

Result<> Declaring::on(const amqp::QueueDeclare& method) {
  std::string name = without_line_breaks(method.queue);
  if (name.starts_with(broker::kReplyQueue)) {
    // A server asks this to learn whether the client is still waiting for its reply.
    broker::Vhost& vhost = session_.vhost();
    if (name != broker::kReplyQueue && vhost.reply_addresses().find(name) == nullptr) {
      return with_reply_code(vhost.queue(name).map([](auto* /*none*/) {}));
    }
    if (!method.no_wait) channel_.send(amqp::QueueDeclareOk{name, 0, 1});
    return {};
  }
  const auto declared =
      method.passive ? topology().queue(name)
                     : topology().declare_queue({.name = std::move(name),
                                                 .durable = method.durable,
                                                 .auto_delete = method.auto_delete,
                                                 .arguments = std::string(method.arguments.raw())},
                                                method.exclusive);
  if (!declared) return refuse(declared.error());
  broker::Queue& queue = **declared;
  queue.touch();
  last_queue_ = queue.name();
  reply(method.no_wait, queue.stored() ? store().catalog_end() : store::Offset{},
        amqp::QueueDeclareOk{queue.name(), as_count(queue.ready().count),
                             as_count(queue.consumers().size())});
  return {};
}

bool Declaring::awaits_owed_moves(std::string_view queue) {
  broker::Queue* found = session_.vhost().find_queue(queue.empty() ? last_queue_ : queue);
  if (found != nullptr && !owed_moves_.are_made(*found)) {
    channel_.retry(Channel::Wait::turn);
    return true;
  }
  owed_moves_ = {};
  return false;
}

Result<> Declaring::on(const amqp::QueuePurge& method) {
  if (awaits_owed_moves(method.queue)) return {};
  return queue_name(method.queue)
      .and_then([this](const std::string& name) {
        return with_reply_code(topology().readable_queue(name));
      })
      .and_then([](broker::Queue* queue) {
        return with_reply_code(check_not_stream(*queue, "queue.purge").map([=] { return queue; }));
      })
      .map([&](broker::Queue* queue) {
        const auto purged = queue->purge();
        reply(method.no_wait, queue->stored() ? store().end() : store::Offset{},
              amqp::QueuePurgeOk{as_count(purged)});
      });
}

Result<> Declaring::on(const amqp::QueueDelete& method) {
  if (awaits_owed_moves(method.queue)) return {};
  // A client that closes the channel when its consumer is cancelled would lose the reply.
  return channel_.reply_first([&] {
    return queue_name(method.queue)
        .and_then([&](const std::string& name) {
          return with_reply_code(topology().delete_queue(name, method.if_unused, method.if_empty));
        })
        .map([&](std::uint64_t ready) {
          reply(method.no_wait, store().catalog_end(), amqp::QueueDeleteOk{as_count(ready)});
        });
  });
}

}  // namespace waybill::protocol::amqp091
