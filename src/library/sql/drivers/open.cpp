#include "library/sql/dialect.h"
#include "library/sql/url.h"

namespace waybill::sql {

void check_url(std::string_view url) {
  const Dialect dialect = dialect_of(url);
  if (dialect == Dialect::postgresql) {
    check_postgresql_url(std::string(url));
  } else if (dialect == Dialect::mysql) {
    checked_mysql_url(url);
  }
}

std::unique_ptr<Connection> open(std::string_view url, const OpenOptions& options) {
  const Dialect dialect = dialect_of(url);
  if (dialect == Dialect::postgresql) {
    return open_postgresql(url, options);
  }
  return dialect == Dialect::mysql ? open_mysql(url, options) : open_sqlite(url, options);
}

}  // namespace waybill::sql
