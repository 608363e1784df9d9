#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "store/bytes.h"
#include "store/disk.h"

namespace waybill::store {

/// Writes one part of a file from front to back, in large pieces.
class Appender {
 public:
  Appender(File& file, std::uint64_t position) : file_(file), position_(position) {}

  void append(std::string_view bytes) {
    if (pending_.size() + bytes.size() > kPieceBytes) flush();
    if (bytes.size() > kPieceBytes) {
      file_.write(std::exchange(position_, position_ + bytes.size()), bytes);
    } else {
      pending_ += bytes;
    }
  }

  void flush() {
    file_.write(position_, pending_);
    position_ += pending_.size();
    pending_.clear();
  }

  [[nodiscard]] std::uint64_t position() const { return position_ + pending_.size(); }

 private:
  static constexpr std::size_t kPieceBytes = 256UL * 1024;

  File& file_;
  std::uint64_t position_;
  std::string pending_;
};

/// Reads the struct that ends a file, whose last field is its own checksum.
template <Stored Footer>
Footer read_footer(File& file, std::string_view name) {
  std::string bytes(sizeof(Footer), '\0');
  const auto size = file.size();
  if (size >= bytes.size()) file.read(size - bytes.size(), bytes);
  const auto footer = load<Footer>(bytes.data());
  if (footer.checksum != own_checksum(footer)) report_damage(name, "has a bad footer");
  return footer;
}

}  // namespace waybill::store
