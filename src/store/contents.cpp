#include "store/contents.h"

#include <algorithm>

namespace waybill::store {
namespace {

constexpr std::size_t kReadAheadRows = 256;
constexpr std::size_t kReadAheadBytes = 4U << 20U;
constexpr std::size_t kPreviewCheckedBytesMax = 1U << 20U;

RecordAddress record_with_body(const Row& row) {
  return row.has_body_apart() ? RecordAddress::of_body(row.body, row.body_bytes)
                              : RecordAddress::of(row);
}

}  // namespace

Content Contents::read_file(const RecordAddress& address, std::uint32_t body_bytes,
                            IfCold if_cold) {
  const auto [record, damaged] = bodies_.read(address, log_.synced(), if_cold);
  if (record == nullptr) return {};
  if (!damaged) return split(record, address.bytes, body_bytes);

  if (mender_.awaits_copy({address.offset, address.bytes}) && if_cold == IfCold::defer) return {};
  // Only the sizes in the row can be trusted.
  const std::string_view front(record, address.bytes - body_bytes);
  const std::size_t start = load<MessageHeader>(record).content_start;
  return {Content::State::damaged,
          front.substr(std::min(start, front.size())),
          {front.end(), body_bytes}};
}

Content Contents::read_head(const Row& row, IfCold if_cold) {
  Content content = read_record(row, if_cold);
  if (row.has_body_apart()) content.head = head_ = content.head;
  return content;
}

Content Contents::read_body(Offset body, std::uint32_t body_bytes, IfCold if_cold) {
  const auto address = RecordAddress::of_body(body, body_bytes);
  const char* record = find_in_memory(body);
  return record != nullptr ? split(record, address.bytes, body_bytes)
                           : read_file(address, body_bytes, if_cold);
}

Content Contents::read_apart(const Row& row, IfCold if_cold) {
  const Content head = read_head(row, if_cold);
  if (head.state == Content::State::deferred) return {};
  const Content body = read_body(row.body, row.body_bytes, if_cold);
  if (body.state == Content::State::deferred) return {};
  return {std::max(head.state, body.state), head.head, body.body};
}

Content Contents::read_start(const Row& row, std::size_t body_bytes_max) {
  if (row.body_bytes <= std::max(body_bytes_max, kPreviewCheckedBytesMax) ||
      !row.has_body_apart() || find_in_memory(row.body) != nullptr) {
    return read(row, IfCold::defer);
  }
  Content content = read_head(row, IfCold::defer);
  const auto start = RecordAddress::of_body(row.body, static_cast<std::uint32_t>(body_bytes_max));
  const char* record = bodies_.read(start, log_.synced(), IfCold::defer).bytes;
  if (record == nullptr) return {};
  content.body = {record + sizeof(BodyHeader), body_bytes_max};
  return content;
}

Content::State Contents::read_part(const Row& row, std::size_t from, std::span<char> out) {
  const RecordAddress address = record_with_body(row);
  const std::size_t start = address.bytes - row.body_bytes + from;
  if (const char* record = find_in_memory(address.offset)) {
    std::copy_n(record + start, out.size(), out.data());
    return Content::State::sound;
  }
  const BodyFile* file = bodies_.find(address.offset);
  const auto position = file != nullptr ? file->position(address) : std::nullopt;
  if (!position) return Content::State::damaged;
  const std::size_t got =
      bodies_.reader().read(file->file(), *position + start, out, out.size(), IfCold::defer);
  return got > 0 ? Content::State::sound : Content::State::deferred;
}

Contents::Stream Contents::stream(const Row& row) {
  const RecordAddress address = record_with_body(row);
  if (row.durable() && address.offset >= log_.synced()) {
    pacing_.request_sync();
    return {};
  }
  if (!row.durable() && find_in_memory(address.offset) != nullptr) {
    scratch_.hurry(address.offset);
    return {};
  }
  const auto file = bodies_.share(address.offset);
  if (!file) report_damage(segment_name(address.offset), "is missing");
  const Stretch stretch{address.offset, address.bytes};
  if (mender_.is_awaited(stretch)) return {};
  const auto sound = stream_checks_.result(file, address);
  if (!sound) return {};
  if (!*sound) {
    stream_checks_.forget(address.offset);
    return {mender_.awaits_copy(stretch) ? Content::State::deferred : Content::State::damaged};
  }
  auto body = BodyStream::open(bodies_.reader(), *file, address, row.body_bytes);
  if (!body) return {};
  if (body->failed()) {
    stream_checks_.forget(address.offset);
    return {};
  }
  if (row.has_body_apart()) {
    const Content head = read_record(row, IfCold::defer);
    if (head.state != Content::State::sound) return {head.state};
    body->set_head(head.head);
  }
  stream_checks_.forget(address.offset);
  return {Content::State::sound, std::move(body)};
}

Offset Contents::fetch_log(Offset from, std::size_t bytes) {
  const BodyFile* file = bodies_.find(from);
  // The segment that is being written is cached, and a pack has its records in other places.
  if (file == nullptr || !file->is_segment() || from >= segment_of(log_.synced())) return from;
  const std::uint64_t position = position_of(from);
  const std::uint64_t left = file->size() - std::min(position, file->size());
  if (left > 0) bodies_.reader().fetch(file->file(), position, std::min<std::size_t>(bytes, left));
  return bytes < left ? from + bytes : segment_of(from) + kLogSegmentSpan;
}

void Contents::read_ahead(std::span<const Row> rows, bool with_bodies) {
  std::size_t bytes = 0;
  Offset fetched_to{};
  const auto fetch = [&](const RecordAddress& address) {
    // The kernel reads ahead by itself where records follow each other.
    const bool follows =
        std::exchange(fetched_to, address.offset + address.bytes) == address.offset;
    bytes += address.bytes;
    if (!follows && bytes <= kReadAheadBytes && find_in_memory(address.offset) == nullptr) {
      bodies_.fetch(address);
    }
  };
  for (const Row& row : rows.first(std::min(kReadAheadRows, rows.size()))) {
    if (!live_.contains(row)) continue;
    fetch(RecordAddress::of(row));
    if (with_bodies && row.has_body_apart())
      fetch(RecordAddress::of_body(row.body, row.body_bytes));
  }
}

}  // namespace waybill::store
