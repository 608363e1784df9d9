#include "oauth/claims.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <boost/url/pct_string_view.hpp>

namespace waybill::oauth {
namespace {

using BadClaim = tl::unexpected<std::string>;
using Seconds = std::chrono::duration<double>;
using Words = std::vector<std::string>;

/// Issuers round `nbf` to a second, and their clocks may be a little ahead.
constexpr Seconds kEarlinessAllowed{1};
/// A token that lasts longer never expires, which keeps the time from overflowing.
constexpr Seconds kLifeMax = std::chrono::years(100);

Words split_at(std::string_view text, char separator) {
  Words pieces;
  boost::split(pieces, text, [separator](char byte) { return byte == separator; });
  return pieces;
}

/// A claim that is a string or a list of them.
Words strings_of(const json::object& object, std::string_view key) {
  Words strings;
  const auto add = [&strings](const json::value& value) {
    if (value.is_string()) strings.emplace_back(value.get_string());
  };
  if (const json::value* claim = object.if_contains(key)) {
    add(*claim);
    if (claim->is_array()) std::ranges::for_each(claim->get_array(), add);
  }
  return strings;
}

/// Keycloak lists some under `authorization`.
Words scopes_of(const json::object& claims) {
  const std::string_view spaced = text_of(claims, "scope");
  Words scopes = spaced.empty() ? strings_of(claims, "scope") : split_at(spaced, ' ');
  const json::value* granted = claims.if_contains("authorization");
  json::error_code ignored;
  if (granted != nullptr) granted = granted->find_pointer("/permissions", ignored);
  if (granted == nullptr || !granted->is_array()) return scopes;
  for (const json::value& permission : granted->get_array()) {
    if (!permission.is_object()) continue;
    std::ranges::move(strings_of(permission.get_object(), "scopes"), std::back_inserter(scopes));
  }
  return scopes;
}

/// Puts the text of each claim in place of its `{name}`.
std::string with_claims(std::string text, const json::object& claims) {
  for (std::size_t open = 0; (open = text.find('{', open)) != std::string::npos;) {
    const std::size_t close = text.find('}', open);
    if (close == std::string::npos) break;
    const std::string name = text.substr(open + 1, close - open - 1);
    const std::string_view value = name == "vhost" ? "" : text_of(claims, name);
    if (!value.empty()) text.replace(open, close - open + 1, value);
    open += std::max<std::size_t>(value.size(), 1);
  }
  return text;
}

/// It is split first, so that a `*` which is escaped, or comes from a claim, is no wildcard.
std::optional<access::Wildcard> wildcard_of(std::string_view text, const json::object& claims) {
  access::Wildcard wildcard{split_at(text, '*')};
  for (std::string& part : wildcard.parts) {
    const auto encoded = boost::urls::make_pct_string_view(part);
    if (!encoded) return std::nullopt;
    part = with_claims(encoded->decode(boost::urls::encoding_opts(true)), claims);
  }
  return wildcard;
}

/// `text` is VHOST/NAME or VHOST/NAME/KEY.
std::optional<access::Scope> scope_of(access::Access right, std::string_view text,
                                      const json::object& claims) {
  Words fields = split_at(text, '/');
  if (fields.size() == 2) fields.emplace_back("*");
  if (fields.size() != 3) return std::nullopt;
  const auto vhost = wildcard_of(fields[0], claims);
  const auto name = wildcard_of(fields[1], claims);
  const auto routing_key = wildcard_of(fields[2], claims);
  if (!vhost || !name || !routing_key) return std::nullopt;
  return access::Scope{right, *vhost, *name, *routing_key};
}

/// One that is for another service, or malformed, gives nothing.
void add_scope(std::string_view text, const json::object& claims, access::Token& token) {
  using enum access::Access;
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return;
  const std::string_view kind = text.substr(0, colon);
  const std::string_view rest = text.substr(colon + 1);
  if (kind == "tag" && std::ranges::count(token.tags, rest) == 0) token.tags.emplace_back(rest);
  for (const access::Access right : {configure, write, read}) {
    auto scope = kind == to_string(right) ? scope_of(right, rest, claims) : std::nullopt;
    if (scope) token.scopes.push_back(std::move(*scope));
  }
}

/// How long it is until the time in a claim, or `absent` if there is no such claim.
Parsed<Seconds> time_until(const json::object& claims, std::string_view key, Seconds absent) {
  const json::value* claim = claims.if_contains(key);
  if (claim == nullptr) return absent;
  if (!claim->is_number()) return BadClaim(fmt::format("the token's '{}' is not a number", key));
  return Seconds(claim->to_number<double>()) - std::chrono::system_clock::now().time_since_epoch();
}

}  // namespace

Parsed<access::SharedToken> token_of(const json::object& claims, const Settings& settings) {
  if (text_of(claims, "iss") != settings.issuer) {
    return BadClaim(fmt::format("the token's issuer is not '{}'", settings.issuer));
  }
  if (std::ranges::count(strings_of(claims, "aud"), settings.audience) == 0) {
    return BadClaim(fmt::format("the token's audience is not '{}'", settings.audience));
  }
  const Parsed<Seconds> life = time_until(claims, "exp", kLifeMax);
  const Parsed<Seconds> wait = time_until(claims, "nbf", {});
  if (!life || !wait) return BadClaim(life ? wait.error() : life.error());
  if (*life <= Seconds{}) return BadClaim("the token has expired");
  if (*wait > kEarlinessAllowed) return BadClaim("the token is not valid yet");

  using Clock = access::Token::Clock;
  access::Token token{.user = std::string(text_of(claims, "sub"))};
  if (token.user.empty()) token.user = text_of(claims, "client_id");
  if (token.user.empty()) return BadClaim("the token has neither 'sub' nor 'client_id'");
  if (*life < kLifeMax) token.expires_at = Clock::now() + duration_cast<Clock::duration>(*life);
  const std::string prefix = settings.audience + ".";
  for (const std::string& scope : scopes_of(claims)) {
    if (scope.starts_with(prefix)) add_scope(scope.substr(prefix.size()), claims, token);
  }
  return std::make_shared<const access::Token>(std::move(token));
}

}  // namespace waybill::oauth
