#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "store/body_file.h"
#include "store/reader.h"

namespace waybill::store {

/// One message in a file, whose body is read piece by piece so that it is never in memory whole.
/// It keeps the file open, and so outlasts its message. Used on the store's thread.
class BodyStream {
 public:
  /// Null if the read was deferred.
  [[nodiscard]] static std::unique_ptr<BodyStream> open(Reader& reader, const BodyFile& file,
                                                        const RecordAddress& address,
                                                        std::uint32_t body_bytes);

  /// The message's content, up to its body.
  [[nodiscard]] std::string_view head() const { return head_.view(); }
  /// For a body that is kept apart, whose own record has no head.
  void set_head(std::string_view head) { head_.append(head); }

  [[nodiscard]] std::uint64_t bytes_left() const { return end_ - position_; }

  /// Fills `out`, which must not be longer than what is left. False if the read was deferred.
  [[nodiscard]] bool read(std::span<char> out);

  /// Whether the message has been damaged since it was checked. `read` then never gives its last
  /// piece, and whoever is getting it must be cut off.
  [[nodiscard]] bool failed() const { return failed_; }

  BodyStream(Reader& reader, const BodyFile& file, const RecordAddress& address);

 private:
  [[nodiscard]] bool fill(std::span<char> out);

  Reader& reader_;
  std::shared_ptr<File> file_;
  std::uint64_t position_;
  std::uint64_t end_;
  std::uint32_t checksum_ = 0;
  std::uint32_t expected_checksum_ = 0;
  bool failed_ = false;
  Buffer head_;
};

/// Checks messages on another thread before they are streamed, as a piece that has been sent cannot
/// be taken back.
class StreamChecks {
 public:
  explicit StreamChecks(Workers& workers) : workers_(workers) {}

  /// Whether the record is sound. Empty until its check has ended, which the first call starts.
  [[nodiscard]] std::optional<bool> result(const std::shared_ptr<const BodyFile>& file,
                                           const RecordAddress& address);
  /// The next `result` checks it afresh.
  void forget(Offset offset) { results_.erase(offset); }

 private:
  Workers& workers_;
  std::map<Offset, std::optional<bool>> results_;
};

}  // namespace waybill::store
