#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>

#include "waybill/sql.h"

namespace waybill::outbox {

/// Shows other relays that this one is alive, by a lock that is freed when it dies or loses its
/// session: an advisory lock in a server, or a lock on one byte of an SQLite file's directory.
///
/// A lock is seen only on its own server, and not on another node of a cluster, so a relay's id
/// says where its lock is. A relay behind a pooler has none.
class Presence {
 public:
  enum class State : std::uint8_t { alive, gone, unknown };

  /// Belongs to this one session, which must outlive it.
  explicit Presence(sql::Connection& database);

  /// Above zero, and no other relay's.
  [[nodiscard]] std::int64_t id() const { return id_; }

  /// Whether this relay holds a lock.
  [[nodiscard]] bool shown() const;

  /// What is known of the relay with that id.
  [[nodiscard]] State of(std::int64_t id);

 private:
  std::int64_t find_place();
  bool lock();
  bool is_free(std::int64_t id);

  sql::Connection& database_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> directory_{nullptr, std::fclose};
  /// Names the locks that this session can see; zero if none.
  std::int64_t place_;
  std::int64_t id_;
};

}  // namespace waybill::outbox
