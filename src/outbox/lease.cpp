#include "outbox/lease.h"

#include <fmt/core.h>

#include <limits>
#include <random>

#include "sql/dialect.h"

namespace waybill::outbox {
namespace {

constexpr std::chrono::milliseconds lease_term{4'000};
constexpr std::chrono::milliseconds claim_every{500};

// Each session holds a lock named after itself, which the server frees when the session ends.
constexpr sql::Spellings announce_session{"SELECT pg_advisory_lock(?)",
                                          "SELECT GET_LOCK(CONCAT('waybill.', ?), 0)", "SELECT ?"};
constexpr sql::Spellings holder_is_gone{"pg_try_advisory_xact_lock(holder)",
                                        "IS_FREE_LOCK(CONCAT('waybill.', holder))", "FALSE"};

std::int64_t random_holder() {
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(
      1, std::numeric_limits<std::int64_t>::max())(source);
}

}  // namespace

Lease::Lease(sql::Connection& database) : database_(database), holder_(random_holder()) {
  database.execute("UPDATE waybill_outbox_lease SET holder = holder WHERE 1 = 0");
  database.execute(announce_session.in(database.dialect()), {holder_});
}

bool Lease::keep() {
  if (const auto asked = Clock::now(); asked >= next_claim_) {
    held_until_ = claim() ? asked + lease_term : Clock::time_point();
    next_claim_ = asked + claim_every;
  }
  return held();
}

void Lease::release() {
  if (held()) {
    held_until_ = next_claim_ = {};
    database_.execute("UPDATE waybill_outbox_lease SET expires_at_ms = 0 WHERE holder = ?",
                      {holder_});
  }
}

bool Lease::claim() {
  const sql::Dialect dialect = database_.dialect();
  const std::string now = sql::ms_from_time(dialect, sql::now(dialect));
  // An expiry far ahead means that the database's clock has been set back.
  const std::string take = fmt::format(
      "UPDATE waybill_outbox_lease SET holder = ?, expires_at_ms = {0} + {1}"
      " WHERE holder = ? OR expires_at_ms NOT BETWEEN {0} AND {0} + 2 * {1} OR {2}",
      now, lease_term.count(), holder_is_gone.in(dialect));
  const std::string first = sql::insert_if_absent(
      dialect,
      fmt::format("waybill_outbox_lease (id, holder, expires_at_ms) VALUES (1, ?, {} + {})", now,
                  lease_term.count()));
  return database_.execute(take, {holder_, holder_}).affected > 0 ||
         database_.execute(first, {holder_}).affected > 0;
}

}  // namespace waybill::outbox
