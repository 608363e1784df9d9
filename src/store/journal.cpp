#include "store/journal.h"

namespace waybill::store {

Log::Room Journal::append(RecordType type, std::string_view payload) {
  const auto bytes = static_cast<std::uint32_t>(sizeof(RecordHeader) + payload.size());
  const Log::Room room = log_.append(bytes);
  char* start = put(room.bytes, RecordHeader{type, bytes});
  payload.copy(start, payload.size());
  return {room.offset, start};
}

void Journal::append_removal(const Removal& removal, Offset message) {
  Removal& last = last_removal_;
  // An earlier record may grow while its batch is open, but never to name a later message.
  const bool extends = last_removal_room_.offset > log_.sealed() &&
                       message < last_removal_room_.offset &&
                       last.first_id + last.count == removal.first_id &&
                       last.list == removal.list && last.segment == removal.segment &&
                       last.purged == removal.purged && last.body_segment == removal.body_segment;
  if (!extends) {
    last = removal;
    last_removal_room_ = append(RecordType::removal, trimmed_bytes_of(removal));
    return;
  }
  char* next = last_removal_room_.bytes + offsetof(Removal, record_bytes);
  next = put(next, last.record_bytes += removal.record_bytes);
  next = put(next, last.body_bytes += removal.body_bytes);
  put(next, ++last.count);
}

void Journal::set_attempts(MessageId id, std::uint64_t count) {
  state_.attempts[id] = count;
  if (state_.live.durable.contains(id)) append(RecordType::attempts, bytes_of(Attempts{id, count}));
}

void Journal::define(std::string_view name, std::string_view value) {
  if (value.empty() && !state_.catalog.entries().contains(name)) return;
  state_.catalog.define(name, value);
  Encoder out;
  out.text(name);
  out.text(value);
  append(RecordType::define, out.finish());
  catalog_end_ = log_.end().offset;
}

}  // namespace waybill::store
