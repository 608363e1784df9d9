#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/work.h"
#include "store/body_file.h"
#include "store/reader.h"

namespace waybill::store {

/// Finds and reads the message records that have left memory.
///
/// A few windows follow the readers that move through a file, each growing as it is used up, so a
/// backlog costs one system call for many messages and a lone timer costs one small read.
class Bodies {
 public:
  /// By first segment. Their ranges do not overlap, and scratch files come last.
  using Files = std::map<Offset, std::shared_ptr<const BodyFile>>;

  struct Record {
    const char* bytes = nullptr;  ///< Null if the read was deferred. Valid until the next read.
    bool damaged = false;
  };

  Bodies(Reader& reader, WorkMeter& meter) : reader_(reader), meter_(meter) {}

  /// Bytes from `written` on are not read, as the log may still be writing them.
  [[nodiscard]] Record read(const RecordAddress& address, Offset written, IfCold if_cold);

  /// Starts to bring a record into the page cache.
  void fetch(const RecordAddress& address);

  /// Names the file and the place of a record, for a report of damage.
  [[nodiscard]] std::string describe_bad(Offset offset) const;

  [[nodiscard]] const Files& files() const { return files_; }

  /// Null if no file covers it.
  [[nodiscard]] const BodyFile* find(Offset offset) const;
  [[nodiscard]] std::shared_ptr<const BodyFile> share(Offset offset) const;
  [[nodiscard]] Reader& reader() const { return reader_; }

  void add(std::shared_ptr<const BodyFile> file);
  std::shared_ptr<const BodyFile> remove(Offset first);

  /// Also to be called when a file has been changed in place.
  void release_memory() {
    windows_ = {};
    zeros_ = {};
  }

 private:
  struct Window {
    const BodyFile* file = nullptr;
    std::uint64_t position = 0;
    Buffer bytes;
    std::uint64_t used_at = 0;
  };

  [[nodiscard]] const BodyFile& file_of(Offset offset) const;
  [[nodiscard]] Window* window_for(const BodyFile& file, std::uint64_t position,
                                   std::uint32_t needed, std::uint64_t bytes_max, IfCold if_cold);

  Reader& reader_;
  WorkMeter& meter_;
  Files files_;
  mutable const BodyFile* last_found_ = nullptr;
  std::array<Window, 12> windows_;
  std::uint64_t reads_ = 0;
  std::vector<char> zeros_;  ///< Stands in for a record that its pack lacks.
};

}  // namespace waybill::store
