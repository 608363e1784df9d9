#include "broker/queues/link_id.h"

#include <array>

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
constexpr std::size_t kLinkIdBytes = kQueueLinkMark.size() + (3 * sizeof(std::uint64_t));

bool has_link_mark(const amqp::Value& id, std::string_view mark) {
  return id.type == amqp::FieldType::bytes && id.raw.size() == kLinkIdBytes &&
         id.raw.starts_with(mark);
}

}  // namespace

std::string with_link_id(const Queue& queue, const Row& row, const Message& message) {
  std::array<char, kLinkIdBytes> id{};
  amqp::Cursor cursor{id.data()};
  amqp::Writer writer(cursor);
  writer.bytes(queue.settings().stream ? kStreamLinkMark : kQueueLinkMark);
  writer.u64(raw(queue.id()));
  writer.u64(raw(message.notes.first_id != MessageId{} ? message.notes.first_id : row.id));
  writer.u64(static_cast<std::uint64_t>(row.stamp));

  amqp::Properties properties = message.parsed();
  const amqp::Table given = properties.headers.value_or(amqp::Table());
  amqp::TableBuilder headers;
  headers.reserve(given.raw().size() + (2 * kLinkIdBytes));
  headers.add(amqp::header::kPublishId, amqp::Value{amqp::FieldType::bytes, {id.data(), id.size()}})
      .add_all_except(given, amqp::header::kPublishId, kEnvelopeHeader);
  if (message.format == Message::Format::amqp10 &&
      message.properties.size() + message.envelope.size() <= kLinkPropertiesBytesMax) {
    headers.add(kEnvelopeHeader, amqp::Value{amqp::FieldType::bytes, message.envelope});
  }
  properties.headers = headers.view();
  queue.store().meter().add(2 * cost::kMessage);
  return encode_properties(properties);
}

bool is_link_id(const amqp::Value& publish_id) {
  return has_link_mark(publish_id, kQueueLinkMark) || has_link_mark(publish_id, kStreamLinkMark);
}

std::optional<ObjectId> stream_in_link_id(const amqp::Value& publish_id) {
  if (!has_link_mark(publish_id, kStreamLinkMark)) return std::nullopt;
  return ObjectId{amqp::Reader(publish_id.raw.substr(kStreamLinkMark.size())).u64()};
}

std::string StreamPlace::encode() const {
  return amqp::TableBuilder()
      .add("since", ticks(since))
      .add("stream", static_cast<std::int64_t>(stream))
      .add("next", next)
      .release();
}

StreamPlace StreamPlace::decode(amqp::Table table) {
  const auto number = [&](std::string_view name) {
    return table.find(name).value_or(amqp::Value()).as_integer().value_or(-1);
  };
  return {time_of(std::max<std::int64_t>(number("since"), 0)),
          static_cast<ObjectId>(number("stream")), number("next")};
}

}  // namespace waybill::broker
