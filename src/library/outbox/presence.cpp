#include "library/outbox/presence.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

namespace waybill::outbox {
namespace {

/// An id is a place in its upper bits, and this many random ones.
constexpr int kRandomBits = 31;
constexpr std::int64_t kRandomMax = (std::int64_t{1} << kRandomBits) - 1;

std::int64_t random_part() {
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(1, kRandomMax)(source);
}

bool answers_true(sql::Connection& database, std::string_view query, std::int64_t id) {
  return database.execute(query, {id}).rows.at(0).integer(0) == 1;
}

struct flock byte_lock(short type, std::int64_t id) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = id, .l_len = 1};
}

}  // namespace

Presence::Presence(sql::Connection& database)
    : database_(database), place_(find_place()), id_(place_ << kRandomBits | random_part()) {
  if (place_ == 0 || database.behind_pooler() || !lock()) {
    id_ &= kRandomMax;
  }
}

bool Presence::shown() const { return id_ > kRandomMax; }

Presence::State Presence::of(std::int64_t id) {
  if (place_ == 0 || id >> kRandomBits != place_) {
    return State::unknown;
  }
  return is_free(id) ? State::gone : State::alive;
}

std::int64_t Presence::find_place() {
  if (database_.dialect() == sql::Dialect::postgresql) {
    return 1;  // Only one server takes writes.
  }
  if (database_.dialect() == sql::Dialect::mysql) {
    const char* query = "SELECT CRC32(CONCAT_WS(' ', @@hostname, @@port, @@server_id, @@datadir))";
    return database_.execute(query).rows.at(0).integer(0);
  }
  // Not the file itself, because closing it would free SQLite's own locks in this process.
  const sql::Result files = database_.execute("PRAGMA database_list");
  const std::filesystem::path file(files.rows.at(0).text(2));
  directory_.reset(std::fopen(file.parent_path().c_str(), "re"));
  struct stat status{};
  if (!directory_ || fstat(fileno(directory_.get()), &status) != 0) {
    return 0;
  }
  return static_cast<std::int64_t>((status.st_dev * 65'599 + status.st_ino) % kRandomMax) + 1;
}

bool Presence::lock() {
  if (database_.dialect() == sql::Dialect::postgresql) {
    return answers_true(database_, "SELECT pg_try_advisory_lock(?)::int", id_);
  }
  if (database_.dialect() == sql::Dialect::mysql) {
    return answers_true(database_, "SELECT GET_LOCK(CONCAT('waybill.', ?), 0)", id_);
  }
  struct flock mine = byte_lock(F_RDLCK, id_);
  return fcntl(fileno(directory_.get()), F_OFD_SETLK, &mine) == 0;
}

bool Presence::is_free(std::int64_t id) {
  if (database_.dialect() == sql::Dialect::postgresql) {
    return answers_true(database_, "SELECT pg_try_advisory_xact_lock(?)::int", id);
  }
  if (database_.dialect() == sql::Dialect::mysql) {
    return answers_true(database_, "SELECT IS_FREE_LOCK(CONCAT('waybill.', ?))", id);
  }
  struct flock theirs = byte_lock(F_WRLCK, id);
  return fcntl(fileno(directory_.get()), F_OFD_GETLK, &theirs) == 0 && theirs.l_type == F_UNLCK;
}

}  // namespace waybill::outbox
