#include "library/checker/stored_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace waybill::checks {
namespace {

constexpr std::string_view kHexPrefix = "waybill-hex:";

/// Only the server knows which characters its encoding has.
bool survives_as_text(sql::Connection& database, std::string_view name) {
  if (std::ranges::all_of(name, [](unsigned char c) { return c > 0 && c < 0x80; })) {
    return true;
  }
  try {
    return database.execute("SELECT ?::text", {name}).rows.at(0).text(0) == name;
  } catch (const sql::Error& error) {
    if (error.kind() != sql::Error::Kind::statement || error.may_pass()) {
      throw;
    }
    return false;
  }
}

}  // namespace

StoredName::StoredName(sql::Connection& database, std::string_view name)
    : dialect_(database.dialect()), stored_(name) {
  if (dialect_ == sql::Dialect::postgresql &&
      (name.starts_with(kHexPrefix) || !survives_as_text(database, name))) {
    stored_ = kHexPrefix;
    for (const char byte : name) {
      stored_ += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    }
  }
}

sql::Param StoredName::param() const {
  return dialect_ == sql::Dialect::mysql ? sql::Param(sql::Bytes{stored_}) : sql::Param(stored_);
}

std::string StoredName::read(sql::Dialect dialect, std::string_view stored) {
  if (dialect != sql::Dialect::postgresql || !stored.starts_with(kHexPrefix)) {
    return std::string(stored);
  }
  std::string name;
  for (std::size_t at = kHexPrefix.size(); at + 2 <= stored.size(); at += 2) {
    const std::string_view digits = stored.substr(at, 2);
    unsigned char byte = 0;
    std::from_chars(digits.begin(), digits.end(), byte, 16);
    name += static_cast<char>(byte);
  }
  return name;
}

}  // namespace waybill::checks
