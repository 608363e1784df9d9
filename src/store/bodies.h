#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "store/body_file.h"
#include "store/body_stream.h"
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

  explicit Bodies(Reader& reader) : reader_(reader) {}

  /// The row's record, checked, and valid until the next call. Null if the read was deferred.
  /// Bytes from `written` on are not read, as the log may still be writing them.
  [[nodiscard]] const char* read(const Row& row, Offset written, IfCold if_cold);

  /// Null if the read was deferred. Requires that the record has been written.
  [[nodiscard]] std::unique_ptr<BodyStream> stream(const Row& row) {
    return BodyStream::open(reader_, file_of(row), row);
  }

  /// Starts to bring a row's record into the page cache.
  void fetch(const Row& row);

  [[nodiscard]] const Files& files() const { return files_; }

  /// Null if no file covers it.
  [[nodiscard]] const BodyFile* find(Offset offset) const;

  void add(std::shared_ptr<const BodyFile> file);
  std::shared_ptr<const BodyFile> remove(Offset first);

  void release_memory() { windows_ = {}; }

 private:
  struct Window {
    const BodyFile* file = nullptr;
    std::uint64_t position = 0;
    Buffer bytes;
    std::uint64_t used_at = 0;
  };

  [[nodiscard]] const BodyFile& file_of(const Row& row) const;
  [[nodiscard]] Window* window_for(const BodyFile& file, std::uint64_t position, const Row& row,
                                   std::uint64_t bytes_max, IfCold if_cold);

  Reader& reader_;
  Files files_;
  std::array<Window, 12> windows_;
  std::uint64_t reads_ = 0;
};

}  // namespace waybill::store
