#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "library/inbox/key.h"
#include "library/inbox/outage_log.h"
#include "waybill/inbox.h"

namespace waybill::inbox {
namespace {

/// Runs a handler under a claim in a `KeyStore`.
///
/// Claims belong to the process, and `claims_` keeps its own workers apart. It also remembers
/// what was handled while the store was down, so that an outage does not run a handler twice.
class LeaseInbox {
 public:
  LeaseInbox(std::string_view name, std::shared_ptr<KeyStore> store, Handler handler,
             Options options)
      : name_(name),
        store_(std::move(store)),
        handler_(std::move(handler)),
        options_(std::move(options)),
        outage_(name, "the key store", options_.log),
        keeper_([this](const std::stop_token& stop) { keep_claims(stop); }) {}

  Verdict handle(const Delivery& delivery) {
    const std::string key = key_of(name_, delivery, options_).flat();
    if (const auto [phase, entered] = enter(key); !entered) {
      return phase == Phase::handled ? record(key) : Verdict::postpone;
    }
    auto found = KeyStore::State::claimed;
    attempt([&] { found = store_->claim(key, owner_, options_.lease); });
    if (found != KeyStore::State::free) {
      forget(key);
      return found == KeyStore::State::done ? Verdict::done : Verdict::postpone;
    }
    set_phase(key, Phase::running);
    try {
      if (const Verdict verdict = handler_(delivery); verdict != Verdict::done) {
        give_up(key);
        return verdict;
      }
    } catch (...) {
      give_up(key);
      throw;
    }
    set_phase(key, Phase::handled);
    return record(key);
  }

 private:
  enum class Phase : std::uint8_t { unclaimed, running, handled };

  /// The message is acknowledged only once its key is in the store.
  Verdict record(const std::string& key) {
    if (!attempt([&] { store_->mark_done(key, options_.keep); })) {
      return Verdict::postpone;
    }
    forget(key);
    return Verdict::done;
  }

  void give_up(const std::string& key) {
    set_phase(key, Phase::unclaimed);
    {
      // A renewal under way would otherwise take the claim back.
      const std::lock_guard no_renewal(renewing_);
      attempt([&] { store_->release(key, owner_); });
    }
    forget(key);
  }

  void keep_claims(const std::stop_token& stop) {
    const auto pause = std::max(options_.lease / 3, std::chrono::milliseconds{1});
    std::condition_variable_any stopped;
    std::unique_lock renewing(renewing_);
    while (!stopped.wait_for(renewing, stop, pause, [&] { return stop.stop_requested(); })) {
      for (const auto& [key, phase] : snapshot()) {
        if (phase == Phase::handled) {
          record(key);
        } else if (phase == Phase::running) {
          attempt([&, &held = key] { store_->claim(held, owner_, options_.lease); });
        }
      }
    }
  }

  template <typename Action>
  bool attempt(Action action) {
    try {
      action();
      outage_.worked();
      return true;
    } catch (const sql::Error& error) {
      outage_.failed(error.what());
      return false;
    }
  }

  std::pair<Phase, bool> enter(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto [claim, entered] = claims_.try_emplace(key, Phase::unclaimed);
    return {claim->second, entered};
  }

  void set_phase(const std::string& key, Phase phase) {
    const std::lock_guard lock(mutex_);
    claims_[key] = phase;
  }

  void forget(const std::string& key) {
    const std::lock_guard lock(mutex_);
    claims_.erase(key);
  }

  std::map<std::string, Phase> snapshot() {
    const std::lock_guard lock(mutex_);
    return claims_;
  }

  std::string name_;
  std::shared_ptr<KeyStore> store_;
  Handler handler_;
  Options options_;
  OutageLog outage_;
  std::string owner_ = unique_id();
  std::mutex renewing_;
  std::mutex mutex_;
  std::map<std::string, Phase> claims_;
  std::jthread keeper_;
};

}  // namespace

Handler once(std::string_view name, std::shared_ptr<KeyStore> store, Handler handler,
             Options options) {
  check_options(name, options);
  if (!store) {
    throw std::invalid_argument("an inbox needs a key store");
  }
  auto inbox =
      std::make_shared<LeaseInbox>(name, std::move(store), std::move(handler), std::move(options));
  return [inbox](const Delivery& delivery) { return inbox->handle(delivery); };
}

}  // namespace waybill::inbox
