#include "cli/bench/topology.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/bench/loop.h"
#include "cli/bench/ring.h"
#include "wire/amqp091/names.h"

namespace waybill::bench {
namespace {

std::string fresh_name() {
  const auto seed = static_cast<std::uint64_t>(Clock::now().time_since_epoch().count() + getpid());
  return fmt::format("{:06x}", scatter(seed) >> 40U);
}

}  // namespace

Topology::Topology(const Options& options)
    : options_(options),
      prefix_("bench." + (options.name.empty() ? fresh_name() : options.name)),
      connection_(options.target) {}

Topology::~Topology() {
  if (options_.keep || (queues_.empty() && exchanges_.empty())) {
    return;
  }
  try {
    // A refusal may have closed the first connection's channel.
    Connection connection(options_.target);
    for (const std::string& exchange : exchanges_) {
      connection.call<amqp::ExchangeDeleteOk>(amqp::ExchangeDelete{exchange});
    }
    for (const std::string& queue : queues_) {
      connection.call<amqp::QueueDeleteOk>(amqp::QueueDelete{queue});
    }
    connection.close();
  } catch (const std::exception& error) {
    log::warn("{}* was not deleted: {}", prefix_, error.what());
  }
}

std::string Topology::add_queue(std::string_view suffix, amqp::TableBuilder arguments) {
  const std::string name = prefix_ + std::string(suffix);
  arguments.add(amqp::argument::kQueueType, std::string_view(options_.queue_type));
  connection_.call<amqp::QueueDeclareOk>(
      amqp::QueueDeclare{.queue = name, .durable = true, .arguments = arguments.view()});
  return queues_.emplace_back(name);
}

std::string Topology::add_exchange(std::string_view type, amqp::Table arguments) {
  connection_.call<amqp::ExchangeDeclareOk>(amqp::ExchangeDeclare{
      .exchange = prefix_, .type = type, .durable = true, .arguments = arguments});
  return exchanges_.emplace_back(prefix_);
}

void Topology::bind(std::string_view queue, std::string_view exchange, std::string_view key) {
  connection_.call<amqp::QueueBindOk>(amqp::QueueBind{queue, exchange, key});
}

void Topology::purge(std::string_view queue) {
  connection_.call<amqp::QueuePurgeOk>(amqp::QueuePurge{queue});
}

std::uint64_t Topology::depth(std::string_view queue) {
  return connection_.call<amqp::QueueDeclareOk>(amqp::QueueDeclare{.queue = queue, .passive = true})
      .message_count;
}

}  // namespace waybill::bench
