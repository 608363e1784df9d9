#include "library/outbox/lease.h"

#include <fmt/core.h>

#include <utility>

#include "library/sql/dialect.h"

namespace waybill::outbox {
namespace {

constexpr std::chrono::milliseconds kLeaseTerm{4'000};
constexpr std::chrono::milliseconds kClaimEvery{500};

std::string now_ms(sql::Dialect dialect) { return sql::ms_from_time(dialect, sql::now(dialect)); }

}  // namespace

Lease::Lease(sql::Connection& database, std::function<bool()> rows_wait)
    : database_(database),
      rows_wait_(std::move(rows_wait)),
      presence_(database),
      rests_when_idle_(database.dialect() == sql::Dialect::sqlite && presence_.shown()) {
  write("1 = 0");
}

bool Lease::keep() {
  if (held_ && !rests_when_idle_) {
    return renew();
  }
  if (const auto now = Clock::now(); now >= next_claim_) {
    next_claim_ = now + kClaimEvery;
    held_ = claim();
  }
  return held_;
}

bool Lease::renew() {
  if (held_ && Clock::now() >= next_renewal_) {
    held_ = write(fmt::format("holder = {}", presence_.id()));
  }
  return held_;
}

void Lease::release() {
  if (std::exchange(held_, false)) {
    next_claim_ = {};
    database_.execute(
        "UPDATE waybill_outbox_lease SET holder = 0, expires_at_ms = 0 WHERE id = 1 AND holder = ?",
        {presence_.id()});
  }
}

/// Reads first, so that a standby writes nothing. On Galera its writes would abort the holder's.
bool Lease::claim() {
  const sql::Dialect dialect = database_.dialect();
  const sql::Result found = database_.execute(fmt::format(
      "SELECT holder, expires_at_ms, {} FROM waybill_outbox_lease WHERE id = 1", now_ms(dialect)));
  if (found.rows.empty()) {
    database_.execute(sql::insert_if_absent(
        dialect, "waybill_outbox_lease (id, holder, expires_at_ms) VALUES (1, 0, 0)"));
    return write("holder = 0");
  }
  const std::int64_t holder = found.rows[0].integer(0);
  const std::int64_t expires_at = found.rows[0].integer(1);
  const std::int64_t now = found.rows[0].integer(2);
  if (holder == presence_.id()) {
    return true;
  }
  // An expiry far ahead means that the database's clock has been set back.
  const bool expired = expires_at < now || expires_at > now + 2 * kLeaseTerm.count();
  return may_take(holder, expired) &&
         write(fmt::format("holder = {} AND expires_at_ms = {}", holder, expires_at));
}

bool Lease::may_take(std::int64_t holder, bool expired) {
  const Presence::State state = presence_.of(holder);
  if (state == Presence::State::alive && database_.dialect() == sql::Dialect::sqlite) {
    // Twice, so that a holder at rest has had time to wake.
    const bool overdue = expired && rows_wait_();
    return std::exchange(seen_overdue_, overdue) && overdue;
  }
  return expired || state == Presence::State::gone;
}

bool Lease::write(std::string_view condition) {
  next_renewal_ = Clock::now() + kClaimEvery;
  const std::string statement = fmt::format(
      "UPDATE waybill_outbox_lease SET holder = ?, expires_at_ms = {} + {} WHERE id = 1 AND {}",
      now_ms(database_.dialect()), kLeaseTerm.count(), condition);
  return database_.execute(statement, {presence_.id()}).affected > 0;
}

}  // namespace waybill::outbox
