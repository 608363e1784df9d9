#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "store/records.h"

namespace waybill::store {

/// Gathers a body that arrives in pieces, laid out as its record. The store can then take the
/// memory over, so a large body is never held twice nor copied in one long step.
class BodyBuffer {
 public:
  explicit BodyBuffer(std::size_t body_bytes)
      : record_(std::make_unique_for_overwrite<char[]>(sizeof(BodyHeader) + body_bytes)),
        body_(record_.get() + sizeof(BodyHeader)),
        size_(body_bytes) {}

  /// Requires that it is no more than is `missing`.
  void append(std::string_view piece) { filled_ += piece.copy(body_ + filled_, piece.size()); }
  [[nodiscard]] std::size_t missing() const { return size_ - filled_; }
  /// What has arrived. Once the store has taken it, that is valid to the end of the turn.
  [[nodiscard]] std::string_view view() const { return {body_, filled_}; }

  /// For the store. Null after the first call.
  [[nodiscard]] std::unique_ptr<char[]> take_record() { return std::move(record_); }

 private:
  std::unique_ptr<char[]> record_;
  char* body_;
  std::size_t size_;
  std::size_t filled_ = 0;
};

}  // namespace waybill::store
