#include "library/sql/dialect.h"

namespace waybill::sql {

std::unique_ptr<Connection> open(std::string_view url, const OpenOptions& options) {
  const Dialect dialect = dialect_of(url);
  if (dialect == Dialect::postgresql) {
    return open_postgresql(url, options);
  }
  return dialect == Dialect::mysql ? open_mysql(url, options) : open_sqlite(url, options);
}

}  // namespace waybill::sql
