#include "broker/streams/restore.h"

#include "broker/broker.h"
#include "broker/routing/placement.h"
#include "broker/streams/stream.h"

namespace waybill::broker {
namespace {

/// Leaves room for more messages than could ever follow.
constexpr std::int64_t kRestoredOffsetMax = std::int64_t{1} << 61U;

/// A message as its first broker had it.
struct Original {
  std::int64_t offset = 0;
  WallTime arrived;
  std::string_view exchange;
  std::string_view routing_key;
  std::optional<std::int64_t> previous;  ///< The offset at which the stream must end now.

  [[nodiscard]] Result<> read(amqp::Table headers) {
    using std::chrono::milliseconds;
    for (const auto [name, value] : headers) {
      const std::int64_t number = value.as_integer().value_or(-1);
      if (name == header::kStreamOffset || name == header::kStreamTime ||
          name == header::kStreamPrevious) {
        if (number < 0 || number > kRestoredOffsetMax) {
          return fail(Fault::invalid, "invalid header '{}': expected an integer from 0 to {}", name,
                      kRestoredOffsetMax);
        }
        if (name == header::kStreamOffset) {
          offset = number;
        } else if (name == header::kStreamPrevious) {
          previous = number;
        } else if (milliseconds(number) <= floor<milliseconds>(arrived).time_since_epoch()) {
          arrived = WallTime{milliseconds(number)};
        }
      } else if (name == header::kStreamExchange || name == header::kStreamRoutingKey) {
        if (!value.as_string() || value.raw.size() > amqp::kShortStringMax) {
          return fail(Fault::invalid, "invalid header '{}': expected a string of at most 255 bytes",
                      name);
        }
        (name == header::kStreamExchange ? exchange : routing_key) = value.raw;
      }
    }
    return {};
  }
};

void store_original(Queue& queue, const Original& original, Message message,
                    amqp::Properties properties) {
  amqp::TableBuilder headers;
  headers.add_all_except(*properties.headers, amqp::kMovingName, header::kStreamOffset,
                         header::kStreamTime, header::kStreamExchange, header::kStreamRoutingKey,
                         header::kStreamPrevious);
  properties.headers = headers.view();
  const std::string encoded = encode_properties(properties);
  message.properties = encoded;
  message.exchange = original.exchange;
  message.routing_key = original.routing_key;

  store::Copy copy = queue.stream()->next_copy(original.arrived);
  copy.rank = original.offset;
  queue.note_activity();
  queue.count_arrival();
  queue.trace(queue.trace_key(properties), {Event::published});
  queue.on_ready(message.add_to(queue.store(), {&copy, 1}, true), message, properties);
  const auto key = dedupe_key(queue, properties);
  if (key && !queue.settings().dedupes_by_presence()) remember(queue, *key);
}

}  // namespace

std::optional<Result<Published>> restore_in_stream(Exchange& exchange,
                                                   const Publication& publication, Commit commit) {
  const amqp::Properties& properties = publication.properties;
  const auto moving = find_header(properties, amqp::kMovingName);
  if (!moving || moving->as_flag() != true || !find_header(properties, header::kStreamOffset)) {
    return std::nullopt;
  }
  Broker& broker = exchange.broker();
  const Message message = message_of(exchange, publication);
  const Directives none;
  Placement placement(exchange.vhost(), message, properties, none, Origin::publish);
  (void)placement.route(exchange);
  Queue* queue = placement.find_stream();
  if (queue == nullptr) return std::nullopt;
  if (placement.target_count() > 1) {
    return fail(Fault::invalid, "invalid header '{}': with '{}' it must reach only {}",
                header::kStreamOffset, amqp::kMovingName, queue->label());
  }
  Original original{0, broker.now(), message.exchange, message.routing_key};
  if (auto valid = original.read(*properties.headers); !valid) return tl::unexpected(valid.error());
  if (commit == Commit::never) return Published{};

  const std::int64_t next = queue->stream()->next_offset();
  const bool is_taken = original.offset < next || original.previous.value_or(next - 1) != next - 1;
  if (!is_taken) store_original(*queue, original, message, properties);
  ++broker.statistics().totals.published;
  exchange.count(&Counters::taken_in);
  exchange.count(&Counters::routed_on);
  return Published{.routed = true, .nacked = is_taken, .refused = is_taken, .durable = true};
}

}  // namespace waybill::broker
