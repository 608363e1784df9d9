#pragma once

#include <string>
#include <string_view>

#include "waybill/sql.h"

namespace waybill::checks {

/// A message id or a queue's name, which may be any bytes, in a form that the database can hold.
///
/// That is the name itself, unless PostgreSQL's encoding lacks one of its characters. Then it is
/// `waybill-hex:` and the bytes in hexadecimal.
class StoredName {
 public:
  /// May ask the database, so it must be made outside a transaction. Throws `sql::Error`.
  StoredName(sql::Connection& database, std::string_view name);

  /// Valid while this lives.
  [[nodiscard]] sql::Param param() const;

  /// The name that a column's value stands for.
  [[nodiscard]] static std::string read(sql::Dialect dialect, std::string_view stored);

 private:
  sql::Dialect dialect_;
  std::string stored_;
};

}  // namespace waybill::checks
