#include "store/records.h"

#include <fmt/core.h>

#include "store/disk.h"

namespace waybill::store {

void require_known_format(std::uint16_t version, std::string_view file) {
  if (version <= newest_format()) return;
  throw StoreError(
      fmt::format("{} has storage format {}, which is newer than this release's format {}; "
                  "open the data directory with a later Waybill",
                  file, version, newest_format()));
}

BatchHeader end_mark(std::uint64_t log_id, Offset offset, std::uint16_t version) {
  BatchHeader mark{
      .log_id = log_id, .offset = offset, .version = version, .flags = BatchHeader::kEndMark};
  mark.checksum = own_checksum(mark);
  return mark;
}

bool MessageHeader::is_consistent(bool has_targets) const {
  const std::uint64_t targets_end = sizeof *this + (has_targets ? copies * sizeof(Target) : 0);
  switch (record.type) {
    case RecordType::message:
      return content_start == targets_end && record.bytes >= targets_end + body_bytes;
    case RecordType::head:
      return content_start == targets_end + sizeof(Offset) && record.bytes >= content_start;
    case RecordType::body:
      return content_start == sizeof(BodyHeader) && record.bytes == sizeof(BodyHeader) + body_bytes;
    default:
      return false;
  }
}

void seal_messages(std::span<char> records) {
  for_each_record(view_of(records), Offset{}, "memory",
                  [&](RecordType type, Offset at, std::string_view record) {
                    if (!is_of_message(type)) return;
                    put(&records[raw(at) + offsetof(MessageHeader, checksum)],
                        message_checksum(record));
                  });
}

}  // namespace waybill::store
