#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "access/token.h"
#include "oauth/settings.h"

namespace waybill::oauth {

class KeySet;
class SignedToken;

/// Checks the tokens of one OpenID issuer. Any thread may call it.
///
/// One thread of its own fetches the keys, and another checks signatures. So only a token whose key
/// is unknown waits for the issuer. The last keys stay in use while the issuer is down.
class Issuer {
 public:
  /// An error is for the log, and holds no part of the token.
  using Verdict = Parsed<access::SharedToken>;
  using Done = std::function<void(const Verdict&)>;

  /// Where browsers sign on. Both are empty until discovery has worked.
  struct Endpoints {
    std::string authorization;
    std::string token;
  };

  /// Requires settings that pass their `check`.
  explicit Issuer(Settings settings);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] Endpoints endpoints() const;

  /// Returns at once. `done` is called on any thread, unless this is destroyed first.
  void check(std::string token, Done done);
  /// Waits for that.
  [[nodiscard]] Verdict check(std::string token);
  /// Whether a check would wait for the issuer.
  [[nodiscard]] bool needs_keys_for(std::string_view token) const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Check {
    std::string token;
    Done done;
  };

  void verify_tokens(const std::stop_token& stop);
  void verify(Check check);
  /// Requires the mutex.
  [[nodiscard]] bool awaits_keys(const SignedToken& token) const;
  void keep_keys(const std::stop_token& stop);
  [[nodiscard]] Parsed<void> fetch_keys(const std::stop_token& stop);

  const Settings settings_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_checks_;
  std::condition_variable_any keys_wanted_;
  std::deque<Check> checks_;
  std::deque<Check> awaiting_keys_;
  std::size_t waiting_bytes_ = 0;  ///< Of the tokens in both.
  std::shared_ptr<const KeySet> keys_;
  Endpoints endpoints_;
  std::string last_failure_;  ///< Empty if the last fetch worked.
  bool is_fetching_ = true;
  Clock::time_point next_demand_at_;  ///< From then on, an unknown key may cause a fetch.
  std::jthread verifier_;
  std::jthread fetcher_;
};

}  // namespace waybill::oauth
