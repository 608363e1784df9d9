#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "library/sql/pool.h"
#include "library/sql/url.h"
#include "waybill/inbox.h"

namespace waybill::inbox {
namespace {

using sql::Error;

/// A key's value is its owner's name, or this.
constexpr std::string_view kDoneValue = "done";

constexpr std::string_view kClaimScript = R"(
local found = redis.call('GET', KEYS[1])
if found and found ~= ARGV[1] then return found end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return '')";

constexpr std::string_view kReleaseScript = R"(
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end)";

Error::Kind kind_of_reply(std::string_view text) {
  static constexpr std::array kMistakes{"ERR", "NOAUTH", "NOPERM", "WRONGPASS", "MOVED", "DENIED"};
  const bool mistake =
      std::ranges::any_of(kMistakes, [&](const char* code) { return text.starts_with(code); });
  return mistake && !text.starts_with("ERR max number") ? Error::Kind::refused
                                                        : Error::Kind::unavailable;
}

class RedisSession {
 public:
  explicit RedisSession(const sql::ServerUrl& url)
      : context_(redisConnectWithTimeout(url.host.c_str(), url.port, kTimeout), redisFree) {
    if (!context_) {
      throw std::bad_alloc();
    }
    if (context_->err != 0 || redisSetTimeout(context_.get(), kTimeout) != REDIS_OK) {
      fail();
    }
    if (!url.password.empty()) {
      log_in(url);
    }
    if (!url.path.empty()) {
      call({"SELECT", url.path});
    }
  }

  /// The answer's text; empty for nil.
  std::string call(std::initializer_list<std::string_view> words) {
    send_command(words);
    void* received = nullptr;
    if (redisGetReply(context_.get(), &received) != REDIS_OK) {
      fail();
    }
    const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(
        static_cast<redisReply*>(received), freeReplyObject);
    std::string text = reply->str == nullptr ? "" : std::string(reply->str, reply->len);
    if (reply->type == REDIS_REPLY_ERROR) {
      throw Error(kind_of_reply(text), "Redis: " + text);
    }
    return text;
  }

 private:
  static constexpr timeval kTimeout{.tv_sec = 3};

  /// A server's complaint may quote the command, password and all.
  void log_in(const sql::ServerUrl& url) {
    try {
      url.user.empty() ? call({"AUTH", url.password}) : call({"AUTH", url.user, url.password});
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::refused) {
        throw Error(Error::Kind::refused, "Redis: the user or password was refused");
      }
      throw;
    }
  }

  /// hiredis would write(), and so end the application with SIGPIPE when Redis goes away.
  void send_command(std::initializer_list<std::string_view> words) {
    std::string command = fmt::format("*{}\r\n", words.size());
    for (const std::string_view word : words) {
      command += fmt::format("${}\r\n{}\r\n", word.size(), word);
    }
    for (std::string_view rest = command; !rest.empty();) {
      const ssize_t sent = send(context_->fd, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) {
        throw Error(Error::Kind::unavailable, "Redis: the connection was lost");
      }
      rest.remove_prefix(std::max<ssize_t>(sent, 0));
    }
  }

  [[noreturn]] void fail() const {
    throw Error(Error::Kind::unavailable, std::string("Redis: ") + context_->errstr);
  }

  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
};

class RedisStore final : public KeyStore {
 public:
  explicit RedisStore(const sql::ServerUrl& url)
      : pool_([url] { return std::make_unique<RedisSession>(url); }) {}

  State claim(std::string_view key, std::string_view owner,
              std::chrono::milliseconds lease) override {
    const std::string found =
        call({"EVAL", kClaimScript, "1", key, owner, std::to_string(lease.count())});
    if (found.empty()) {
      return State::free;
    }
    return found == kDoneValue ? State::done : State::claimed;
  }

  void release(std::string_view key, std::string_view owner) override {
    call({"EVAL", kReleaseScript, "1", key, owner});
  }

  void mark_done(std::string_view key, std::chrono::milliseconds keep) override {
    call({"SET", key, kDoneValue, "PX", std::to_string(keep.count())});
  }

  bool is_done(std::string_view key) override { return call({"GET", key}) == kDoneValue; }

  std::string call(std::initializer_list<std::string_view> words) {
    return pool_.use([&](RedisSession& session) { return session.call(words); });
  }

 private:
  sql::Pool<RedisSession> pool_;
};

}  // namespace

std::shared_ptr<KeyStore> open_redis(std::string_view url) {
  if (!url.starts_with("redis://")) {
    throw Error(Error::Kind::refused, "the Redis URL must begin with redis://");
  }
  const sql::ServerUrl server = sql::parse_server_url(url, 6379);
  if (!server.params.empty()) {
    throw Error(Error::Kind::refused, "a redis:// URL takes no parameters");
  }
  auto store = std::make_shared<RedisStore>(server);
  try {
    store->call({"PING"});
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::unavailable) {
      throw;
    }
  }
  return store;
}

}  // namespace waybill::inbox
