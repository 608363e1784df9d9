// The library's calls on the empty databases DB and OTHER_DB and on REDIS, which pytest starts.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "waybill/inbox.h"
#include "waybill/outbox.h"

namespace waybill {
namespace {

using namespace std::chrono_literals;
using State = inbox::KeyStore::State;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : throw std::runtime_error(std::string(name) + " is not set");
}

sql::Source source(const char* name = "DB") {
  return [url = variable(name)] { return sql::open(url); };
}

std::int64_t count(const std::string& rows, const char* database = "DB") {
  return source(database)()->execute("SELECT COUNT(*) FROM " + rows).rows.at(0).integer(0);
}

Delivery delivery(std::string id, std::string body = "") {
  return {{.body = std::move(body), .message_id = std::move(id)}};
}

/// Hands one message to `handler` from several threads at once, until each is told `done`.
void race(const Handler& handler, const Delivery& message) {
  std::vector<std::jthread> workers;
  for (int worker = 0; worker < 4; ++worker) {
    workers.emplace_back([&] {
      while (handler(message) != Verdict::done) {
        std::this_thread::sleep_for(1ms);
      }
    });
  }
}

class Outbox : public testing::Test {
 protected:
  Outbox() {
    outbox::init(*database);
    database->execute("DELETE FROM waybill_outbox");
  }

  std::unique_ptr<sql::Connection> database = source()();
};

TEST_F(Outbox, ARowSharesTheFateOfTheCallersTransaction) {
  for (const bool commit : {false, true}) {
    sql::Transaction transaction(*database);
    outbox::add(*database, {.routing_key = "q"});
    EXPECT_EQ(count("waybill_outbox"), 0);
    if (commit) {
      transaction.commit();
    }
  }
  EXPECT_EQ(count("waybill_outbox"), 1);
}

TEST_F(Outbox, StoresBytesAndTextExactly) {
  const std::string body("\0\xff'\\?", 5);
  const std::int64_t id = outbox::add(*database, {.routing_key = "o'; -- ? \\ 😀",
                                                  .body = body,
                                                  .headers = {{"n", INT64_MAX}},
                                                  .correlation_id = "c-1"});
  const sql::Row row =
      database
          ->execute(
              "SELECT routing_key, body, headers, properties FROM waybill_outbox WHERE id = ?",
              {id})
          .rows.at(0);
  EXPECT_EQ(row.text(0), "o'; -- ? \\ 😀");
  EXPECT_EQ(row.text(1), body);
  EXPECT_NE(row.text(2).find("9223372036854775807"), std::string::npos);
  EXPECT_NE(row.text(3).find("\"correlation_id\""), std::string::npos);
}

TEST_F(Outbox, RefusesAHeaderThatJsonCannotHoldAndLeavesTheTransactionUsable) {
  sql::Transaction transaction(*database);
  EXPECT_THROW(outbox::add(*database, {.headers = {{"h", Bytes{}}}}), std::invalid_argument);
  EXPECT_THROW(outbox::add(*database, {.headers = {{"h", "\xff"}}}), std::invalid_argument);
  transaction.commit();
  EXPECT_EQ(count("waybill_outbox"), 0);
}

TEST_F(Outbox, AddingARowTakesOneStatement) {
  struct Counting final : sql::Connection {
    explicit Counting(sql::Connection& real) : inner(real) {}
    sql::Dialect dialect() const override { return inner.dialect(); }
    bool in_transaction() override { return inner.in_transaction(); }
    sql::Result run(std::string_view statement, const std::vector<sql::Param>& params) override {
      ++statements;
      return inner.execute(statement, params);
    }

    sql::Connection& inner;
    int statements = 0;
  } counting(*database);
  const std::int64_t id = outbox::add(counting, {.routing_key = "q"});
  EXPECT_EQ(counting.statements, 1);
  EXPECT_EQ(count("waybill_outbox WHERE id = " + std::to_string(id)), 1);
}

TEST_F(Outbox, CancelsOnlyWhatIsNotYetDue) {
  const auto now = std::chrono::system_clock::now();
  const auto later = outbox::add(*database, {}, {.deliver_at = now + 1h});
  const auto due = outbox::add(*database, {}, {.deliver_at = now - 1s});
  EXPECT_EQ(outbox::measure_backlog(*database).scheduled, 1);
  EXPECT_TRUE(outbox::cancel(*database, later));
  EXPECT_FALSE(outbox::cancel(*database, due));
  EXPECT_EQ(outbox::measure_backlog(*database).due, 1);
}

TEST(Connection, AConstraintThatIsCheckedAtTheCommitStillFailsItsStatement) {
  const auto database = source()();
  database->execute(database->dialect() == sql::Dialect::postgresql
                        ? "CREATE TABLE deferred (n INTEGER UNIQUE INITIALLY DEFERRED)"
                        : "CREATE TABLE deferred (n INTEGER UNIQUE)");
  EXPECT_THROW(database->execute("INSERT INTO deferred VALUES (1), (1)"), sql::Error);
  EXPECT_EQ(database->execute("INSERT INTO deferred VALUES (1)").affected, 1);
}

class SqlInbox : public testing::Test {
 protected:
  SqlInbox() {
    for (const char* each : {"DB", "OTHER_DB"}) {
      source(each)()->execute("CREATE TABLE IF NOT EXISTS effects (n INTEGER)");
      source(each)()->execute("DELETE FROM effects");
    }
  }

  static Verdict effect(const Delivery&, sql::Connection& database) {
    database.execute("INSERT INTO effects VALUES (1)");
    return Verdict::done;
  }

  std::string name = unique_id();
};

TEST_F(SqlInbox, RacingCopiesTakeEffectOnce) {
  const Handler handler = inbox::once(name, source(), effect);
  for (int id = 0; id < 20; ++id) {
    race(handler, delivery(std::to_string(id)));
  }
  EXPECT_EQ(count("effects"), 20);
}

TEST_F(SqlInbox, EachNameHasItsOwnKeysAndTheyOutliveTheProcess) {
  for (const std::string& each : {name, name + "2", name}) {
    EXPECT_EQ(inbox::once(each, source(), effect)(delivery("m")), Verdict::done);
  }
  EXPECT_EQ(count("effects"), 2);
}

TEST_F(SqlInbox, AnythingButDoneRollsBackTheWorkAndTheKey) {
  const Handler handler = inbox::once(name, source(), [](const auto& message, auto& database) {
    effect(message, database);
    if (message.body == "bad statement") {
      database.execute("SELECT nothing FROM effects");
    }
    return message.body == "retry" ? Verdict::retry : Verdict::done;
  });
  EXPECT_EQ(handler(delivery("m", "retry")), Verdict::retry);
  EXPECT_THROW(handler(delivery("m", "bad statement")), sql::Error);
  EXPECT_EQ(count("effects"), 0);
  EXPECT_EQ(handler(delivery("m")), Verdict::done);
  EXPECT_EQ(count("effects"), 1);
}

TEST_F(SqlInbox, TellsApartEveryIdAndFingerprint) {
  const Handler handler = inbox::once(
      name, source(), effect, {.fingerprint = [](const Delivery& each) { return each.body; }});
  const std::string long_text(5'000, 'x');
  const std::vector<Delivery> distinct{delivery("a"),
                                       delivery("A"),
                                       delivery("a "),
                                       delivery({"a\0", 2}),
                                       delivery("\xff"),
                                       delivery("\xfe"),
                                       delivery("a", "b"),
                                       delivery("ab"),
                                       delivery("", "a"),
                                       delivery("a'); --\\"),
                                       delivery("a", long_text),
                                       delivery("a", long_text + "y")};
  for (int round = 0; round < 2; ++round) {
    for (const Delivery& each : distinct) {
      EXPECT_EQ(handler(each), Verdict::done);
    }
  }
  EXPECT_THROW(handler(delivery("")), std::invalid_argument);
  EXPECT_EQ(count("effects"), std::ssize(distinct));
}

TEST_F(SqlInbox, SpreadsKeysOverDatabasesAndTablesByAFixedHash) {
  const Handler handler = inbox::once(name, {source(), source("OTHER_DB")}, effect, {.tables = 3});
  for (int id = 0; id < 120; ++id) {
    handler(delivery(std::to_string(id % 60)));
  }
  EXPECT_EQ(count("effects") + count("effects", "OTHER_DB"), 60);
  for (const char* table : {"waybill_inbox_0", "waybill_inbox_1", "waybill_inbox_2"}) {
    EXPECT_GT(count(table), 0);
    EXPECT_GT(count(table, "OTHER_DB"), 0);
  }
  // The SHA-256 of "1" begins 6b86b273, which is odd, and whose half is 1 modulo 3.
  EXPECT_EQ(count("waybill_inbox_1 WHERE message_id = '1'", "OTHER_DB"), 1);
}

TEST_F(SqlInbox, RefusesAChangeOfLayoutThatWouldLoseItsKeys) {
  const Handler first = inbox::once(name, {source(), source("OTHER_DB")}, effect);
  EXPECT_THROW((void)inbox::once(name, {source("OTHER_DB"), source()}, effect), sql::Error);
  EXPECT_THROW((void)inbox::once(name, source(), effect), sql::Error);
}

TEST_F(SqlInbox, ForgetsOnlyItsOwnOldKeys) {
  const Handler patient = inbox::once(name + "2", source(), effect);
  const Handler hasty = inbox::once(name, source(), effect, {.keep = 1ms});
  for (int round = 0; round < 2; ++round) {
    hasty(delivery("m"));
    patient(delivery("m"));
    std::this_thread::sleep_for(10ms);
  }
  EXPECT_EQ(count("effects"), 3);
}

TEST_F(SqlInbox, TheCacheSavesALookUpAndLearnsOnlyOfCommits) {
  const auto redis = inbox::open_redis(variable("REDIS"));
  const auto refuse = [](const auto&, auto&) { return Verdict::retry; };
  EXPECT_EQ(inbox::once(name, source(), refuse, {.cache = redis})(delivery("m")), Verdict::retry);
  EXPECT_EQ(inbox::once(name, source(), effect, {.cache = redis})(delivery("m")), Verdict::done);
  EXPECT_EQ(count("effects"), 1);

  const sql::Source down = []() -> std::unique_ptr<sql::Connection> {
    throw sql::Error(sql::Error::Kind::unavailable, "down");
  };
  const Handler cut_off = inbox::once(name, down, effect, {.cache = redis});
  EXPECT_EQ(cut_off(delivery("m")), Verdict::done);
  EXPECT_EQ(cut_off(delivery("new")), Verdict::postpone);
}

/// What only a database server can do to a handler.
class ServerInbox : public SqlInbox {
 protected:
  /// Runs the statement that is the message's body.
  static Verdict obey(const Delivery& message, sql::Connection& database) {
    database.execute(message.body);
    return Verdict::done;
  }

  Delivery order(const char* on_postgresql, const char* on_mysql) const {
    return delivery("m", dialect == sql::Dialect::postgresql ? on_postgresql : on_mysql);
  }

  sql::Dialect dialect = source()()->dialect();
};

TEST_F(ServerInbox, AStatementTimeOutIsTheMessagesFault) {
  const Handler handler = inbox::once(name, source(), [this](const auto& message, auto& database) {
    obey(order("SET LOCAL statement_timeout = 200", "SET max_statement_time = 0.2"), database);
    return obey(message, database);
  });
  EXPECT_THROW(handler(order("SELECT pg_sleep(30)", "SELECT SLEEP(30)")), sql::Error);
}

TEST_F(ServerInbox, SilenceIsAnOutageOnceAndThenTheMessagesFault) {
  const sql::Source impatient = [] { return sql::open(variable("DB"), {.timeout = 1s}); };
  const Handler handler = inbox::once(name, impatient, obey);
  const Delivery slow = order("SELECT pg_sleep(1.2)", "SELECT SLEEP(1.2)");
  EXPECT_EQ(handler(slow), Verdict::postpone);
  // Until the server has ended the first statement, the key is locked and the message waits.
  const auto handle_again = [&] {
    for (int round = 0; round < 10 && handler(slow) == Verdict::postpone; ++round) {
    }
  };
  EXPECT_THROW(handle_again(), sql::Error);
}

TEST_F(ServerInbox, AnOperatorsCancelOrKillSpendsNoAttempt) {
  const Handler handler = inbox::once(name, source(), obey);
  EXPECT_EQ(handler(order("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(30)",
                          "KILL QUERY CONNECTION_ID()")),
            Verdict::postpone);
  EXPECT_EQ(handler(order("SELECT pg_terminate_backend(pg_backend_pid())", "KILL CONNECTION_ID()")),
            Verdict::postpone);
}

TEST_F(ServerInbox, AnIdleTimeOutInATransactionSpendsNoAttempt) {
  const Handler handler = inbox::once(name, source(), [](const auto& message, auto& database) {
    obey(message, database);
    std::this_thread::sleep_for(database.dialect() == sql::Dialect::mysql ? 2s : 1s);
    return effect(message, database);
  });
  EXPECT_EQ(handler(order("SET idle_in_transaction_session_timeout = 50",
                          "SET idle_transaction_timeout = 1")),
            Verdict::postpone);
}

TEST_F(ServerInbox, TheServersPassingErrorsSpendNoAttemptAndItsOthersDo) {
  const Handler handler = inbox::once(name, source(), obey);
  const auto raise = [&](const std::string& state, int number) {
    const std::string on_postgresql = "DO 'BEGIN RAISE SQLSTATE ''" + state + "''; END'";
    const std::string on_mysql =
        "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = " + std::to_string(number);
    return handler(order(on_postgresql.c_str(), on_mysql.c_str()));
  };
  const std::pair<const char*, int> passing[]{{"53300", 1203}, {"53100", 1226}, {"25006", 1792},
                                              {"57P03", 1047}, {"40001", 1213}, {"55P03", 1205},
                                              {"58030", 1836}, {"08006", 3032}};
  for (const auto& [state, number] : passing) {
    EXPECT_EQ(raise(state, number), Verdict::postpone) << state << " " << number;
  }
  const std::pair<const char*, int> lasting[]{{"23505", 1062}, {"53400", 1153}, {"25P04", 1969}};
  for (const auto& [state, number] : lasting) {
    EXPECT_THROW(raise(state, number), sql::Error) << state << " " << number;
  }
}

/// Real Redis, behind a switch that stands for the network.
struct SwitchedStore final : inbox::KeyStore {
  State claim(std::string_view key, std::string_view owner,
              std::chrono::milliseconds lease) override {
    return reach().claim(key, owner, lease);
  }
  void release(std::string_view key, std::string_view owner) override {
    reach().release(key, owner);
  }
  void mark_done(std::string_view key, std::chrono::milliseconds keep) override {
    reach().mark_done(key, keep);
  }
  bool is_done(std::string_view key) override { return reach().is_done(key); }

  [[nodiscard]] KeyStore& reach() const {
    return up ? *redis : throw sql::Error(sql::Error::Kind::unavailable, "down");
  }

  std::shared_ptr<KeyStore> redis = inbox::open_redis(variable("REDIS"));
  std::atomic<bool> up = true;
};

class RedisInbox : public testing::Test {
 protected:
  /// Each stands for another process.
  Handler consumer(
      const Handler& then = [](const Delivery&) { return Verdict::done; },
      inbox::Options options = {}) {
    const auto counted = [this, then](const Delivery& message) {
      ++runs;
      return then(message);
    };
    return inbox::once(name, store, counted, std::move(options));
  }

  std::string name = unique_id();
  std::string key = "waybill:inbox:" + name + " m";
  std::shared_ptr<SwitchedStore> store = std::make_shared<SwitchedStore>();
  std::atomic<int> runs = 0;
};

TEST_F(RedisInbox, RacingCopiesRunOnce) {
  const Handler one = consumer();
  const Handler other = consumer();
  for (int id = 0; id < 50; ++id) {
    const std::jthread rival([&] { race(other, delivery(std::to_string(id))); });
    race(one, delivery(std::to_string(id)));
  }
  EXPECT_EQ(runs, 50);
}

TEST_F(RedisInbox, AFailedHandlerFreesItsClaim) {
  EXPECT_EQ(consumer([](auto&) { return Verdict::retry; })(delivery("m")), Verdict::retry);
  EXPECT_THROW(consumer([](auto&) -> Verdict { throw std::range_error(""); })(delivery("m")),
               std::range_error);
  EXPECT_EQ(consumer()(delivery("m")), Verdict::done);
  EXPECT_EQ(runs, 3);
}

TEST_F(RedisInbox, ACopyWaitsForADeadConsumersLease) {
  ASSERT_EQ(store->claim(key, "dead", 1h), State::free);
  store->release(key, "stranger");
  EXPECT_EQ(consumer()(delivery("m")), Verdict::postpone);
  ASSERT_EQ(store->claim(key, "dead", 20ms), State::free);
  race(consumer(), delivery("m"));
  EXPECT_EQ(runs, 1);
}

TEST_F(RedisInbox, ASlowHandlerKeepsItsClaim) {
  const auto slow = [&](const Delivery& message) {
    std::this_thread::sleep_for(2500ms);
    EXPECT_EQ(consumer()(message), Verdict::postpone);
    return Verdict::done;
  };
  EXPECT_EQ(consumer(slow, {.lease = 2s})(delivery("m")), Verdict::done);
  EXPECT_EQ(runs, 1);
}

TEST_F(RedisInbox, AnOutageAfterTheHandlerDelaysTheAckAndRepeatsNothing) {
  const Handler handler = consumer([&](const Delivery&) {
    store->up = false;
    return Verdict::done;
  });
  EXPECT_EQ(handler(delivery("m")), Verdict::postpone);
  EXPECT_EQ(handler(delivery("other")), Verdict::postpone);
  store->up = true;
  EXPECT_EQ(handler(delivery("m")), Verdict::done);
  EXPECT_TRUE(store->is_done(key));
  EXPECT_EQ(runs, 1);
}

TEST_F(RedisInbox, ADoneKeyExpires) {
  const Handler handler = consumer([](auto&) { return Verdict::done; }, {.keep = 1ms});
  handler(delivery("m"));
  std::this_thread::sleep_for(10ms);
  handler(delivery("m"));
  EXPECT_EQ(runs, 2);
}

TEST_F(RedisInbox, AWrongPasswordIsRefusedAtOnceAndNotShown) {
  std::string url = variable("REDIS");
  try {
    (void)inbox::open_redis(url.insert(url.find('@'), "-hunter2"));
    FAIL();
  } catch (const sql::Error& error) {
    EXPECT_STREQ(error.what(), "Redis: the user or password was refused");
  }
}

}  // namespace
}  // namespace waybill
