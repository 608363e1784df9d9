#include "store/findings.h"

#include <utility>

namespace waybill::store {

void Findings::compare(std::uint64_t position, std::string_view right) {
  constexpr std::size_t kPieceBytes = 64U << 10U;
  bytes_checked += right.size();
  for (std::size_t at = 0; at < right.size(); at += kPieceBytes) {
    const auto wanted = right.substr(at, kPieceBytes);
    std::string stored(wanted.size(), '\0');
    stored.resize(file->read(position + at, stored));
    if (stored != wanted) corrections.push_back({position + at, std::string(wanted)});
  }
}

void Findings::correct_file() {
  const auto held = std::exchange(file, nullptr);
  for (const auto& [position, bytes] : corrections) held->write(position, bytes);
  if (!corrections.empty()) held->sync();
}

}  // namespace waybill::store
