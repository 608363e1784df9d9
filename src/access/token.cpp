#include "access/token.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <span>

#include "base/base64.h"

namespace waybill::access {
namespace {

constexpr std::string_view kVhostVariable = "{vhost}";

bool matches_parts(std::span<const std::string> parts, std::string_view text) {
  if (parts.size() == 1) return text == parts.front();
  if (!text.starts_with(parts.front())) return false;
  text.remove_prefix(parts.front().size());
  for (const std::string& part : parts.subspan(1, parts.size() - 2)) {
    const std::size_t at = text.find(part);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + part.size());
  }
  return text.ends_with(parts.back());
}

}  // namespace

bool Wildcard::matches(std::string_view text, std::string_view vhost) const {
  const auto names_vhost = [](const std::string& part) {
    return part.find(kVhostVariable) != std::string::npos;
  };
  if (std::ranges::none_of(parts, names_vhost)) return matches_parts(parts, text);
  std::vector<std::string> expanded = parts;
  for (std::string& part : expanded) boost::replace_all(part, kVhostVariable, vhost);
  return matches_parts(expanded, text);
}

bool Token::allows_vhost(std::string_view vhost) const {
  return std::ranges::any_of(scopes,
                             [&](const Scope& scope) { return scope.vhost.matches(vhost, vhost); });
}

bool Token::allows(std::string_view vhost, Access access, std::string_view name,
                   std::optional<std::string_view> routing_key) const {
  return std::ranges::any_of(scopes, [&](const Scope& scope) {
    return scope.access == access && scope.vhost.matches(vhost, vhost) &&
           scope.name.matches(name, vhost) &&
           (!routing_key || scope.routing_key.matches(*routing_key, vhost));
  });
}

bool looks_like_token(std::string_view text) {
  if (std::ranges::count(text, '.') != 2) return false;
  const std::string header = from_base64_url(text.substr(0, text.find('.'))).value_or("");
  return header.starts_with('{') && header.find(R"("alg")") != std::string::npos;
}

}  // namespace waybill::access
