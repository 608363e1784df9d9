#include "store/records.h"

#include <fmt/core.h>

#include "store/disk.h"

namespace waybill::store {

void require_known_format(std::uint16_t version, std::string_view file) {
  if (version <= kFormatVersion) return;
  throw StoreError(
      fmt::format("{} has storage format {}, which is newer than this release's format {}; "
                  "open the data directory with a later Waybill",
                  file, version, kFormatVersion));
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
