#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "store/bytes.h"
#include "store/correction.h"
#include "store/disk.h"

namespace waybill::store {

/// Writes one part of a file from front to back, in large pieces.
class Appender {
 public:
  /// A file that will be synced goes to the device piece by piece. All at once, it would hold up
  /// the log's syncs.
  Appender(File& file, std::uint64_t position, bool will_be_synced = true)
      : file_(file), position_(position), will_be_synced_(will_be_synced) {}

  void append(std::string_view bytes) {
    if (pending_.size() + bytes.size() > kPieceBytes) flush();
    for (; bytes.size() > kPieceBytes; bytes.remove_prefix(kPieceBytes)) {
      write(bytes.substr(0, kPieceBytes));
    }
    pending_ += bytes;
  }

  void flush() {
    if (!pending_.empty()) write(pending_);
    pending_.clear();
  }

  [[nodiscard]] std::uint64_t position() const { return position_ + pending_.size(); }

 private:
  static constexpr std::size_t kPieceBytes = 256UL * 1024;

  void write(std::string_view piece) {
    file_.write(position_, piece);
    if (will_be_synced_) file_.write_back(position_, piece.size());
    position_ += piece.size();
  }

  File& file_;
  std::uint64_t position_;
  bool will_be_synced_;
  std::string pending_;
};

/// Reads the struct that ends a file, whose last field is its own checksum.
template <Stored Footer>
Footer read_footer(File& file, std::string_view name) {
  std::string bytes(sizeof(Footer), '\0');
  const auto size = file.size();
  if (size >= bytes.size()) file.read(size - bytes.size(), bytes);
  auto footer = load<Footer>(bytes.data());
  if (!correct_struct(footer)) report_damage(name, "has a bad footer");
  return footer;
}

}  // namespace waybill::store
