#include "access/token.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <span>

#include "access/packing.h"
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

std::string pack_texts(const std::vector<std::string>& texts) {
  return pack({texts.begin(), texts.end()});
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

std::string Identity::packed_rights() const {
  if (!token) return "";
  std::vector<std::string> fields{pack_texts(token->tags)};
  for (const Scope& scope : token->scopes) {
    fields.push_back(
        pack({std::to_string(static_cast<int>(scope.access)), pack_texts(scope.vhost.parts),
              pack_texts(scope.name.parts), pack_texts(scope.routing_key.parts)}));
  }
  return pack_texts(fields);
}

Identity Identity::restore(std::string name, std::string_view packed_rights) {
  if (packed_rights.empty()) return {std::move(name)};
  const std::vector<std::string> fields = unpack(packed_rights);
  Token token{name, unpack(fields.front())};
  for (const std::string& packed : std::span(fields).subspan(1)) {
    const std::vector<std::string> scope = unpack(packed);
    token.scopes.push_back({static_cast<Access>(std::stoi(scope.at(0))),
                            {unpack(scope.at(1))},
                            {unpack(scope.at(2))},
                            {unpack(scope.at(3))}});
  }
  return {std::move(name), std::make_shared<const Token>(std::move(token))};
}

bool looks_like_token(std::string_view text) {
  if (std::ranges::count(text, '.') != 2) return false;
  const std::string header = from_base64_url(text.substr(0, text.find('.'))).value_or("");
  return header.starts_with('{') && header.find(R"("alg")") != std::string::npos;
}

}  // namespace waybill::access
