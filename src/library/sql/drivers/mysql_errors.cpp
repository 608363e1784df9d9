#include "library/sql/drivers/mysql_errors.h"

#include <errmsg.h>
#include <mysqld_error.h>

#include <algorithm>
#include <span>
#include <string>

namespace waybill::sql {
namespace {

constexpr unsigned kLostCodes[] = {
    CR_SERVER_GONE_ERROR, CR_SERVER_LOST, CR_SERVER_LOST_EXTENDED, CR_SSL_CONNECTION_ERROR,
    // MariaDB's CR_ERR_NET_READ and _WRITE, which older headers lack.
    5013, 5014};

constexpr unsigned kPassingCodes[] = {
    // The server cannot be reached, or the connection broke.
    CR_SOCKET_CREATE_ERROR, CR_CONNECTION_ERROR, CR_CONN_HOST_ERROR, CR_IPSOCK_ERROR,
    CR_UNKNOWN_HOST, CR_SERVER_HANDSHAKE_ERR, CR_MALFORMED_PACKET, ER_BAD_HOST_ERROR,
    ER_HANDSHAKE_ERROR, ER_ABORTING_CONNECTION, ER_NEW_ABORTING_CONNECTION,
    ER_NET_READ_ERROR_FROM_PIPE, ER_NET_FCNTL_ERROR, ER_NET_PACKETS_OUT_OF_ORDER,
    ER_NET_UNCOMPRESS_ERROR, ER_NET_READ_ERROR, ER_NET_READ_INTERRUPTED, ER_NET_ERROR_ON_WRITE,
    ER_NET_WRITE_INTERRUPTED,
    // Limits on connections.
    ER_CON_COUNT_ERROR, ER_TOO_MANY_USER_CONNECTIONS, ER_USER_LIMIT_REACHED, ER_HOST_IS_BLOCKED,
    ER_CANT_CREATE_THREAD, ER_TOO_MANY_CONCURRENT_TRXS,
    // Going down, or told to stop. A Galera node that is not ready knows no command.
    ER_SERVER_SHUTDOWN, ER_NORMAL_SHUTDOWN, ER_FORCING_CLOSE, ER_SERVER_OFFLINE_MODE,
    ER_CONNECTION_KILLED, ER_QUERY_INTERRUPTED, ER_UNKNOWN_COM_ERROR,
    // Read-only.
    ER_OPTION_PREVENTS_STATEMENT, ER_READ_ONLY_MODE, ER_INNODB_READ_ONLY, ER_OPEN_AS_READONLY,
    ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION,
    // Conflicts with other sessions.
    ER_LOCK_DEADLOCK, ER_CHECKREAD, ER_LOCK_ABORTED, ER_USER_LOCK_DEADLOCK, ER_XA_RBDEADLOCK,
    ER_TABLE_DEF_CHANGED, ER_NEED_REPREPARE, ER_ERROR_DURING_COMMIT, ER_ERROR_DURING_ROLLBACK,
    // No disk, memory or file descriptor to spare.
    ER_DISK_FULL, ER_RECORD_FILE_FULL, ER_INNODB_UNDO_LOG_FULL, ER_ERROR_ON_READ, ER_ERROR_ON_WRITE,
    ER_CANT_OPEN_FILE, ER_GET_ERRNO, ER_BINLOG_LOGGING_IMPOSSIBLE, ER_OUTOFMEMORY,
    ER_OUT_OF_RESOURCES, ER_ENGINE_OUT_OF_MEMORY, CR_OUT_OF_MEMORY};

// MySQL's own numbers, which MariaDB's header lacks or uses for something else.
constexpr unsigned kMysqlQueryTimeout = 3024;
constexpr unsigned kMysqlLockNowait = 3572;
constexpr unsigned kMysqlPassingCodes[] = {
    3100,  // ER_RUN_HOOK_ERROR: a member has left its replication group.
    3101,  // ER_TRANSACTION_ROLLBACK_DURING_COMMIT
    3168,  // ER_SERVER_ISNT_AVAILABLE
    3169,  // ER_SESSION_WAS_KILLED
    3796,  // ER_GRP_TRX_CONSISTENCY_NOT_ALLOWED
    3797,  // ER_GRP_TRX_CONSISTENCY_BEFORE
    3798,  // ER_GRP_TRX_CONSISTENCY_AFTER_ON_TRX_BEGIN
    3799,  // ER_GRP_TRX_CONSISTENCY_BEGIN_NOT_ALLOWED
    4031,  // ER_CLIENT_INTERACTION_TIMEOUT
};

bool among(std::span<const unsigned> codes, unsigned code) {
  return std::ranges::find(codes, code) != codes.end();
}

std::string text_of(MYSQL* native) { return std::string("MySQL: ") + mysql_error(native); }

Error classify(MYSQL* native, Error::Kind otherwise) {
  const unsigned code = mysql_errno(native);
  const bool is_mysql = native->server_version != nullptr && mariadb_connection(native) == 0;
  if (code == (is_mysql ? kMysqlQueryTimeout : ER_STATEMENT_TIMEOUT)) {
    return {Error::Timeout::statement, text_of(native)};
  }
  if (code == ER_LOCK_WAIT_TIMEOUT || (is_mysql && code == kMysqlLockNowait)) {
    return {Error::Timeout::lock, text_of(native)};
  }
  if (code == ER_NO_SUCH_TABLE) {
    return {Error::Kind::missing_table, text_of(native)};
  }
  const bool passing = connection_lost(native) || among(kPassingCodes, code) ||
                       (is_mysql && among(kMysqlPassingCodes, code));
  return {passing ? Error::Kind::unavailable : otherwise, text_of(native)};
}

/// Every failed handshake has the same code. One that was cut short has OpenSSL's words for that,
/// or ends with the system's error number in brackets.
bool handshake_was_refused(MYSQL* native) {
  const std::string_view text = mysql_error(native);
  return mysql_errno(native) == CR_SSL_CONNECTION_ERROR && !text.ends_with(')') &&
         text.find("unexpected eof") == text.npos;
}

}  // namespace

bool connection_lost(MYSQL* native) { return among(kLostCodes, mysql_errno(native)); }

Error statement_error(MYSQL* native) { return classify(native, Error::Kind::statement); }

Error login_error(MYSQL* native) {
  return handshake_was_refused(native) ? Error(Error::Kind::refused, text_of(native))
                                       : classify(native, Error::Kind::refused);
}

}  // namespace waybill::sql
