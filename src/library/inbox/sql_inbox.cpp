#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <stdexcept>

#include "library/inbox/key.h"
#include "library/inbox/key_tables.h"
#include "library/inbox/outage_log.h"
#include "library/sql/pool.h"
#include "waybill/inbox.h"

namespace waybill::inbox {
namespace {

/// Redis in front of SQL. It is told of a key only after the commit, so it is never ahead.
class DoneCache {
 public:
  DoneCache(std::string_view name, const Options& options)
      : store_(options.cache), keep_(options.keep), outage_(name, "the cache", options.log) {}

  bool has(const Key& key) {
    bool done = false;
    attempt([&] { done = store_->is_done(key.flat()); });
    return done;
  }

  void add(const Key& key) {
    attempt([&] { store_->mark_done(key.flat(), keep_); });
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// A failing cache is left alone for a while, so that its time-outs do not slow every message.
  template <typename Action>
  void attempt(Action action) {
    if (!store_ || Clock::now() < resume_at_.load()) {
      return;
    }
    try {
      action();
      outage_.worked();
    } catch (const sql::Error& error) {
      outage_.failed(error.what());
      resume_at_ = Clock::now() + std::chrono::seconds{10};
    }
  }

  std::shared_ptr<KeyStore> store_;
  std::chrono::milliseconds keep_;
  OutageLog outage_;
  std::atomic<Clock::time_point> resume_at_{};
};

/// Tells a handler that is too slow from a server that has vanished, which are both silent. A
/// handler runs only just after its server has answered, so a second silence is its own fault.
class Silences {
 public:
  /// Notes that the key's handler got no answer, and says whether it got none last time either.
  bool repeats(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto [entry, first] = keys_.insert(key.flat());
    if (!first) {
      keys_.erase(entry);
    }
    return !first;
  }

  void forget(const Key& key) {
    const std::lock_guard lock(mutex_);
    if (!keys_.empty()) {
      keys_.erase(key.flat());
    }
  }

 private:
  std::mutex mutex_;
  std::set<std::string> keys_;
};

struct Shard {
  Shard(std::string_view name, sql::Source source, Layout layout, const Options& options)
      : pool(std::move(source)),
        tables(key_part(name), layout, options.keep),
        outage(name, fmt::format("database {}", layout.database + 1), options.log) {}

  sql::Pool<sql::Connection> pool;
  KeyTables tables;
  OutageLog outage;
};

class SqlInbox {
 public:
  SqlInbox(std::string_view name, std::vector<sql::Source> databases, SqlHandler handler,
           Options options)
      : name_(name),
        handler_(std::move(handler)),
        options_(std::move(options)),
        cache_(name, options_) {
    for (sql::Source& source : databases) {
      const Layout layout{shards_.size(), databases.size(), options_.tables};
      prepare(shards_.emplace_back(name, std::move(source), layout, options_));
    }
  }

  Verdict handle(const Delivery& delivery) {
    const Key key = key_of(name_, delivery, options_);
    if (cache_.has(key)) {
      return Verdict::done;
    }
    const std::size_t hash = shard_hash(shard_text(delivery, key));
    Shard& shard = shards_[hash % shards_.size()];
    const auto table = static_cast<int>(hash / shards_.size() % options_.tables);
    bool handler_ran = false;
    try {
      const Verdict verdict = shard.pool.use([&](sql::Connection& database) {
        shard.tables.prepare(database);
        shard.tables.expire(database, table);
        sql::Transaction transaction(database);
        if (!shard.tables.insert(database, table, key)) {
          return Verdict::done;
        }
        handler_ran = true;
        const Verdict answer = handler_(delivery, database);
        if (answer == Verdict::done) {
          transaction.commit();
        }
        return answer;
      });
      shard.outage.worked();
      silences_.forget(key);
      if (verdict == Verdict::done) {
        cache_.add(key);
      }
      return verdict;
    } catch (const sql::Error& error) {
      if (handler_ran && is_handlers_fault(error, key)) {
        throw;
      }
      shard.outage.failed(error.what());
      return Verdict::postpone;
    }
  }

 private:
  bool is_handlers_fault(const sql::Error& error, const Key& key) {
    return error.timeout() == sql::Error::Timeout::answer
               ? silences_.repeats(key)
               : error.kind() != sql::Error::Kind::unavailable;
  }

  /// Shows a mistake at once. After an outage, the first message does this instead.
  static void prepare(Shard& shard) {
    try {
      shard.pool.use([&](sql::Connection& database) {
        shard.tables.prepare(database);
        return true;
      });
    } catch (const sql::Error& error) {
      if (!error.may_pass()) {
        throw;
      }
      shard.outage.failed(error.what());
    }
  }

  [[nodiscard]] std::string shard_text(const Delivery& delivery, const Key& key) const {
    if (options_.shard_by) {
      return options_.shard_by(delivery);
    }
    return key.message_id.empty() ? key.fingerprint : key.message_id;
  }

  std::string name_;
  SqlHandler handler_;
  Options options_;
  DoneCache cache_;
  Silences silences_;
  std::deque<Shard> shards_;
};

}  // namespace

Handler once(std::string_view name, std::vector<sql::Source> databases, SqlHandler handler,
             Options options) {
  check_options(name, options);
  if (databases.empty()) {
    throw std::invalid_argument("an inbox needs a database");
  }
  auto inbox = std::make_shared<SqlInbox>(name, std::move(databases), std::move(handler),
                                          std::move(options));
  return [inbox](const Delivery& delivery) { return inbox->handle(delivery); };
}

Handler once(std::string_view name, sql::Source database, SqlHandler handler, Options options) {
  return once(name, std::vector{std::move(database)}, std::move(handler), std::move(options));
}

}  // namespace waybill::inbox
