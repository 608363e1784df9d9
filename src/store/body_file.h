#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/appender.h"
#include "store/checked_table.h"
#include "store/file_names.h"
#include "store/retention.h"

namespace waybill::store {

/// A file that holds message records: a segment of the log, or a pack.
///
/// A pack holds the records of a range of segments that were still needed when it was written,
/// and a table from their offsets to their positions, so no index changes when they move there.
class BodyFile {
 public:
  /// Records that were adjacent where they were first written, and still are.
  struct Extent {
    Offset start{};
    std::uint64_t position = 0;
  };

  BodyFile(const FileName& name, std::shared_ptr<File> file);

  [[nodiscard]] const FileName& name() const { return name_; }
  [[nodiscard]] const std::shared_ptr<File>& file() const { return file_; }
  [[nodiscard]] bool is_segment() const { return name_.kind == FileKind::log; }

  /// The first and the last segment that it covers.
  [[nodiscard]] Offset first() const { return footer_.first; }
  [[nodiscard]] Offset last() const { return footer_.last; }

  /// These four require that it is no longer written to.
  [[nodiscard]] std::uint64_t file_bytes() const { return file_->size(); }
  /// Without a pack's table.
  [[nodiscard]] std::uint64_t records_bytes() const {
    return is_segment() ? file_bytes() : footer_.records_bytes;
  }
  /// Also without a pack's damaged stretches, which packing it again would not drop. Never 0.
  [[nodiscard]] std::uint64_t size() const {
    return std::max<std::uint64_t>(records_bytes() - footer_.damaged_bytes, 1);
  }
  /// Reads all of it, and adds up the sound records that are needed.
  [[nodiscard]] std::uint64_t needed_bytes(const Retention& retention, std::uint64_t log_id) const;

  /// Where the file has some of the log.
  struct Part {
    Stretch stretch;
    std::uint64_t position = 0;
  };
  /// The first part of `wanted` that it holds. A segment is taken to hold all of it.
  [[nodiscard]] std::optional<Part> first_part(Stretch wanted) const;
  /// Empty unless it holds the whole record.
  [[nodiscard]] std::optional<std::uint64_t> position(const RecordAddress& address) const {
    return is_segment() ? position_of(address.offset) : position_in_pack(address);
  }

  [[nodiscard]] std::span<const Extent> extents() const {
    return table_ ? array_in<Extent>(table_->view()) : std::span<const Extent>();
  }
  /// After a read has failed: true if the table was at fault, and has been corrected.
  [[nodiscard]] bool refresh_table() const { return table_ && table_->refresh(); }
  void check_table(Findings& findings) const;

 private:
  friend class PackWriter;

  struct Footer {
    Offset first{};
    Offset last{};
    std::uint64_t records_bytes = 0;
    std::uint32_t extents = 0;
    std::uint32_t damaged_bytes = 0;
    std::uint32_t version = 0;
    std::uint32_t extents_second_checksum = 0;
    std::uint32_t extents_checksum = 0;
    std::uint32_t checksum = 0;
  };

  static std::uint64_t table_position(const Footer& footer) {
    return (footer.records_bytes + alignof(Extent) - 1) / alignof(Extent) * alignof(Extent);
  }

  [[nodiscard]] std::optional<std::uint64_t> position_in_pack(const RecordAddress& address) const;

  FileName name_;
  std::shared_ptr<File> file_;
  Footer footer_;
  std::optional<CheckedTable> table_;
};

/// `written` is where the synced log ends.
[[nodiscard]] FileCheck check_of(std::shared_ptr<const BodyFile> file, std::uint64_t log_id,
                                 Offset written);

/// Writes a pack from records that come in the order of their offsets.
class PackWriter {
 public:
  PackWriter(File& file, Offset first, Offset last, const Retention& retention,
             std::uint16_t format);

  /// Leaves out a record that is not needed.
  void add(Offset offset, std::string_view record);

  /// Adds the records of a file that is no longer written to. Damaged ones are kept as they are,
  /// since nothing in them can be trusted to say whether they are needed.
  void add_file(const BodyFile& source, std::uint64_t log_id);

  /// Does not sync.
  void finish();

 private:
  void begin(Stretch stretch);

  Appender out_;
  const Retention& retention_;
  BodyFile::Footer footer_;
  std::vector<BodyFile::Extent> extents_;
  Offset end_{};
};

}  // namespace waybill::store
