#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "store/correction.h"
#include "store/records.h"

namespace waybill::store {

/// Gathers a batch of another log that arrives in pieces, and checks it piece by piece. The log can
/// take its memory over, so a large one is never held twice nor worked on in one long step.
class IncomingBatch {
 public:
  explicit IncomingBatch(const BatchHeader& header)
      : header_(header), memory_(std::make_unique_for_overwrite<char[]>(size())) {}

  /// Takes what it lacks from the start of `bytes`, and returns how much that was.
  std::size_t fill(std::string_view bytes) {
    bytes = bytes.substr(0, header_.records_bytes - filled_);
    checksum_ = checksum(bytes, checksum_);
    filled_ += bytes.copy(records().data() + filled_, bytes.size());
    return bytes.size();
  }
  [[nodiscard]] bool whole() const { return filled_ == header_.records_bytes; }
  [[nodiscard]] bool sound() const { return checksum_ == header_.records_checksum; }

  /// For a batch of which no node has a sound copy. False if more than one byte is wrong.
  [[nodiscard]] bool accept_flip() {
    const auto flip = correct(records(), header_.records_checksum,
                              second_if_any(header_.version, header_.records_second_checksum));
    flip_ = flip.value_or(Flip{});
    flip_.toggle(records());
    return flip.has_value();
  }
  /// The wrong byte, which stays in `records` so that its message is known to be damaged.
  [[nodiscard]] Flip flip() const { return flip_; }

  [[nodiscard]] const BatchHeader& header() const { return header_; }
  [[nodiscard]] std::size_t size() const { return sizeof header_ + header_.records_bytes; }
  [[nodiscard]] std::span<char> records() const {
    return {memory_.get() + sizeof header_, header_.records_bytes};
  }
  /// Starts with room for the header.
  [[nodiscard]] std::unique_ptr<char[]>& memory() { return memory_; }

 private:
  BatchHeader header_;
  std::unique_ptr<char[]> memory_;
  std::size_t filled_ = 0;
  std::uint32_t checksum_ = 0;
  Flip flip_;
};

}  // namespace waybill::store
