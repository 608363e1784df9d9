#include "broker/queues/link_id.h"

#include "broker/amqp10/carrying.h"
#include "broker/queues/queue.h"
#include "wire/amqp091/names.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

/// A mark, the queue's id, the message's id and its time of arrival. The time sets apart what has
/// the same id after a restore from a backup, or as a transient message after a crash.
constexpr std::string_view kQueueLinkMark = "wbq:";
constexpr std::string_view kStreamLinkMark = "wbs:";
/// A mark, a scope and the hash of a name.
constexpr std::string_view kMadeLinkMark = "wbl:";
constexpr std::size_t kLinkIdBytes = LinkId().size();

LinkId link_id_of(std::string_view mark, const std::array<std::uint64_t, 3>& numbers) {
  LinkId id{};
  amqp::Cursor cursor{id.data()};
  amqp::Writer writer(cursor);
  writer.bytes(mark);
  for (const std::uint64_t number : numbers) writer.u64(number);
  return id;
}

bool has_link_mark(const amqp::Value& id, std::string_view mark) {
  return id.type == amqp::FieldType::bytes && id.raw.size() == kLinkIdBytes &&
         id.raw.starts_with(mark);
}

}  // namespace

LinkId make_link_id(std::uint64_t scope, std::string_view name) {
  const auto [high, low] = store::hash_key(name, 0);
  return link_id_of(kMadeLinkMark, {scope, raw(high), static_cast<std::uint64_t>(low)});
}

std::string with_link_id(const Queue& queue, const Row& row, const Message& message) {
  const MessageId first = message.notes.first_id != MessageId{} ? message.notes.first_id : row.id;
  const LinkId id =
      link_id_of(queue.settings().stream ? kStreamLinkMark : kQueueLinkMark,
                 {raw(queue.id()), raw(first), static_cast<std::uint64_t>(row.stamp)});

  amqp::Properties properties = message.parsed();
  const amqp::Table given = properties.headers.value_or(amqp::Table());
  amqp::TableBuilder headers;
  headers.reserve(given.raw().size() + (2 * kLinkIdBytes));
  headers.add(amqp::header::kPublishId, value_of(id))
      .add_all_except(given, amqp::header::kPublishId, kEnvelopeHeader);
  if (message.format == Message::Format::amqp10) {
    // One with no value tells the link that the message has lost something.
    const bool fits =
        message.properties.size() + message.envelope.size() <= kLinkPropertiesBytesMax;
    headers.add(kEnvelopeHeader, fits ? amqp::Value{amqp::FieldType::bytes, message.envelope}
                                      : amqp::Value{amqp::FieldType::none});
  }
  properties.headers = headers.view();
  queue.store().meter().add(2 * cost::kMessage);
  return encode_properties(properties);
}

bool is_link_id(const amqp::Value& publish_id) {
  return has_link_mark(publish_id, kQueueLinkMark) || has_link_mark(publish_id, kStreamLinkMark) ||
         has_link_mark(publish_id, kMadeLinkMark);
}

std::optional<StreamArrival> stream_in_link_id(const amqp::Value& publish_id) {
  if (!has_link_mark(publish_id, kStreamLinkMark)) return std::nullopt;
  amqp::Reader numbers(publish_id.raw.substr(kStreamLinkMark.size()));
  const ObjectId stream{numbers.u64()};
  (void)numbers.u64();
  return StreamArrival{stream, time_of(static_cast<std::int64_t>(numbers.u64()))};
}

std::string StreamPlace::encode() const {
  return amqp::TableBuilder()
      .add("since", ticks(since))
      .add("stream", static_cast<std::int64_t>(stream))
      .add("next", next)
      .add("last-arrival", ticks(last_arrival))
      .release();
}

StreamPlace StreamPlace::decode(amqp::Table table) {
  const auto number = [&](std::string_view name) {
    return table.find(name).value_or(amqp::Value()).as_integer().value_or(-1);
  };
  const std::int64_t last = number("last-arrival");
  return {time_of(std::max<std::int64_t>(number("since"), 0)),
          static_cast<ObjectId>(number("stream")), number("next"),
          last >= 0 ? time_of(last) : WallTime::max()};
}

}  // namespace waybill::broker
