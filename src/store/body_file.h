#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "store/appender.h"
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

  /// Without a pack's table. Requires that it is no longer written to.
  [[nodiscard]] std::uint64_t size() const;

  [[nodiscard]] std::uint64_t position(Offset offset) const;

  /// Reads all of it and offers each message. Requires that it is no longer written to.
  void for_each_message(std::uint64_t log_id,
                        const std::function<void(Offset, std::string_view)>& visit) const;

 private:
  friend class PackWriter;

  struct Footer {
    Offset first{};
    Offset last{};
    std::uint64_t records_bytes = 0;
    std::uint64_t extents = 0;
    std::uint64_t version = 0;
    std::uint32_t extents_checksum = 0;
    std::uint32_t checksum = 0;
  };

  static std::uint64_t table_position(const Footer& footer) {
    return (footer.records_bytes + alignof(Extent) - 1) / alignof(Extent) * alignof(Extent);
  }

  FileName name_;
  std::shared_ptr<File> file_;
  Footer footer_;
  std::span<const Extent> extents_;
  mutable std::atomic<std::uint64_t> segment_bytes_ = 0;
};

/// Writes a pack from records that come in the order of their offsets.
class PackWriter {
 public:
  PackWriter(File& file, Offset first, Offset last, const Retention& retention);

  /// Leaves out a record that is not needed.
  void add(Offset offset, std::string_view record);

  /// Does not sync.
  void finish();

 private:
  Appender out_;
  const Retention& retention_;
  BodyFile::Footer footer_;
  std::vector<BodyFile::Extent> extents_;
  Offset end_{};
};

}  // namespace waybill::store
