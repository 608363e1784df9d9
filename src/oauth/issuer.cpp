#include "oauth/issuer.h"

#include <algorithm>
#include <future>

#include "base/log.h"
#include "oauth/claims.h"
#include "oauth/signatures.h"
#include "oauth/web.h"

namespace waybill::oauth {
namespace {

constexpr std::chrono::seconds kFetchPause{10};
/// So that a key which the issuer has withdrawn stops working, though no new one is in use.
constexpr std::chrono::seconds kKeysLast{300};
constexpr std::size_t kWaitingBytesMax = 8U << 20U;

std::string discovery_url(std::string_view issuer) {
  if (issuer.ends_with('/')) issuer.remove_suffix(1);
  return fmt::format("{}/.well-known/openid-configuration", issuer);
}

}  // namespace

Issuer::Issuer(Settings settings)
    : settings_(std::move(settings)),
      keys_(std::make_shared<const KeySet>()),
      verifier_([this](const std::stop_token& stop) { verify_tokens(stop); }),
      fetcher_([this](const std::stop_token& stop) { keep_keys(stop); }) {}

Issuer::Endpoints Issuer::endpoints() const {
  const std::lock_guard lock(mutex_);
  return endpoints_;
}

void Issuer::check(std::string token, Done done) {
  std::unique_lock lock(mutex_);
  if (waiting_bytes_ > kWaitingBytesMax) {
    lock.unlock();
    return done(tl::unexpected<std::string>("too many tokens wait to be checked"));
  }
  waiting_bytes_ += token.size();
  checks_.push_back({std::move(token), std::move(done)});
  has_checks_.notify_one();
}

Issuer::Verdict Issuer::check(std::string token) {
  const auto promise = std::make_shared<std::promise<Verdict>>();
  std::future<Verdict> verdict = promise->get_future();
  check(std::move(token), [promise](const Verdict& given) { promise->set_value(given); });
  return verdict.get();
}

bool Issuer::needs_keys_for(std::string_view token) const {
  const auto parsed = SignedToken::parse(token);
  const std::lock_guard lock(mutex_);
  return parsed && !keys_->has_key_for(*parsed);
}

bool Issuer::awaits_keys(const SignedToken& token) const {
  // Half is left for the tokens that need not wait.
  return !keys_->has_key_for(token) && (is_fetching_ || Clock::now() >= next_demand_at_) &&
         waiting_bytes_ < kWaitingBytesMax / 2;
}

void Issuer::verify_tokens(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (!has_checks_.wait(lock, stop, [this] { return !checks_.empty(); })) return;
    Check next = std::move(checks_.front());
    checks_.pop_front();
    lock.unlock();
    verify(std::move(next));
  }
}

void Issuer::verify(Check check) {
  const Parsed<SignedToken> token = SignedToken::parse(check.token);
  std::unique_lock lock(mutex_);
  if (token && awaits_keys(*token)) {
    awaiting_keys_.push_back(std::move(check));
    return keys_wanted_.notify_one();
  }
  waiting_bytes_ -= check.token.size();
  const std::shared_ptr<const KeySet> keys = keys_;
  const std::string failure = last_failure_;
  lock.unlock();
  if (token && !failure.empty() && !keys->has_key_for(*token)) {
    return check.done(tl::unexpected("the issuer's keys cannot be fetched: " + failure));
  }
  check.done(
      token.and_then([&](const SignedToken& parsed) { return keys->verify(parsed); })
          .and_then([&](const json::object& claims) { return token_of(claims, settings_); }));
}

void Issuer::keep_keys(const std::stop_token& stop) {
  for (bool demanded = false; !stop.stop_requested();) {
    const Parsed<void> fetched = fetch_keys(stop);
    if (stop.stop_requested()) return;
    const std::string failure = fetched ? "" : fetched.error();
    std::unique_lock lock(mutex_);
    if (std::exchange(last_failure_, failure) != failure) {
      fetched ? log::info("the OAuth 2 issuer answers again")
              : log::warn("cannot fetch the OAuth 2 issuer's keys: {}", failure);
    }
    is_fetching_ = false;
    if (demanded) next_demand_at_ = Clock::now() + kFetchPause;
    std::ranges::move(awaiting_keys_, std::back_inserter(checks_));
    awaiting_keys_.clear();
    has_checks_.notify_one();
    demanded = keys_wanted_.wait_for(lock, stop, fetched ? kKeysLast : kFetchPause,
                                     [this] { return !awaiting_keys_.empty(); });
    is_fetching_ = true;
  }
}

Parsed<void> Issuer::fetch_keys(const std::stop_token& stop) {
  const Parsed<json::object> found = ask(settings_, discovery_url(settings_.issuer), stop);
  if (!found) return tl::unexpected(found.error());
  if (const auto name = text_of(*found, "issuer"); !name.empty() && name != settings_.issuer) {
    return tl::unexpected(fmt::format("it calls itself '{}', which is not oauth-issuer", name));
  }
  const std::string url(text_of(*found, "jwks_uri"));
  if (url.empty()) return tl::unexpected<std::string>("its discovery document has no jwks_uri");
  return ask(settings_, url, stop).and_then(KeySet::parse).map([&](KeySet keys) {
    if (keys.size() == 0)
      log::warn("the OAuth 2 issuer has no RSA or ECDSA key that is fit to use");
    const std::lock_guard lock(mutex_);
    keys_ = std::make_shared<const KeySet>(std::move(keys));
    endpoints_ = {std::string(text_of(*found, "authorization_endpoint")),
                  std::string(text_of(*found, "token_endpoint"))};
  });
}

}  // namespace waybill::oauth
