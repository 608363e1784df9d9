#include "session/rights.h"

#include <algorithm>

#include "broker/broker.h"

namespace waybill::session {

using access::Access;
using broker::Kind;

Rights::Rights(const broker::Vhost& vhost, access::Identity identity)
    : vhost_(vhost),
      users_(vhost.broker().users()),
      name_(std::move(identity.name)),
      token_(std::move(identity.token)) {}

void Rights::expire_token() {
  has_expired_ = true;
  ++token_changes_;
}

Result<> Rights::renew_token(access::SharedToken token) {
  if (token->user != name_) return fail(Fault::forbidden, "the token is another user's");
  if (!token->allows_vhost(vhost_.name())) {
    return fail(Fault::forbidden, "the token has no scope in vhost '{}'", vhost_.name());
  }
  token_ = std::move(token);
  has_expired_ = false;
  ++token_changes_;
  return {};
}

bool Rights::token_allows(Access access, std::string_view name,
                          std::optional<std::string_view> routing_key) const {
  vhost_.broker().meter().add(token_->scopes.size() * cost::kRow);
  return !has_expired_ && !vhost_.deleted() &&
         token_->allows(vhost_.name(), access, name, routing_key);
}

void Rights::refresh() const {
  if (token_) return;
  if (std::exchange(version_, users_.version()) != users_.version()) {
    user_ = users_.find(name_);
    grant_ = user_ != nullptr ? user_->grant_in(vhost_.name()) : nullptr;
  }
  // A grant would be for a new vhost of the same name.
  if (vhost_.deleted()) grant_ = nullptr;
}

Result<> Rights::check_entry() const {
  refresh();
  if (grant_ != nullptr) return {};
  if (vhost_.deleted()) return fail(Fault::not_found, "vhost '{}' is deleted", vhost_.name());
  if (token_ && token_->allows_vhost(vhost_.name())) return {};
  if (!token_ && user_ == nullptr) return fail(Fault::forbidden, "user '{}' is deleted", name_);
  return fail(Fault::forbidden, "access to vhost '{}' is revoked for user '{}'", vhost_.name(),
              name_);
}

Result<> Rights::check(Access access, Kind kind, std::string_view name) const {
  refresh();
  if (kind == Kind::exchange && name.empty()) name = kDefaultExchangeAlias;
  vhost_.broker().meter().add(cost::kLookUp);
  if (grant_ != nullptr && grant_->allows(access, name)) return {};
  if (token_ && token_allows(access, name, std::nullopt)) return {};
  return fail(Fault::forbidden, "{} access to {} refused for user '{}'{}", to_string(access),
              vhost_.label(kind, name), name_, has_expired_ ? ": its token has expired" : "");
}

Result<> Rights::check_topic(Access access, const broker::Exchange& exchange,
                             std::string_view routing_key) const {
  refresh();
  if (!token_ && user_ == nullptr) return check_entry();
  if (!exchange.is_topic() || (!token_ && user_->topic_grants.empty())) return {};
  vhost_.broker().meter().add(cost::kLookUp);
  if (token_ ? token_allows(access, exchange.name(), routing_key)
             : user_->allows_topic(vhost_.name(), exchange.name(), access, routing_key)) {
    return {};
  }
  return fail(Fault::forbidden, "{} access to topic '{}' in {} refused for user '{}'",
              to_string(access), routing_key, exchange.label(), name_);
}

Result<> Rights::check_onward(Kind kind, const broker::Declaration& declaration) const {
  const auto argument = declaration.table().find(kind == Kind::queue ? "x-dead-letter-exchange"
                                                                     : "alternate-exchange");
  const auto onward = argument ? argument->as_string() : std::nullopt;
  if (!onward) return {};
  return check(Access::read, kind, declaration.name).and_then([&] {
    return check(Access::write, Kind::exchange, *onward);
  });
}

Result<> Rights::check_user_id(std::string_view user_id) const {
  refresh();
  if (user_id == name_ || (user_ != nullptr && user_->has_tag("impersonator"))) return {};
  if (token_ && std::ranges::count(token_->tags, "impersonator") != 0) return {};
  return fail(Fault::invalid, "user_id property set to '{}' but authenticated user was '{}'",
              user_id, name_);
}

bool is_missing_permission(const Error& error) {
  return error.fault == Fault::forbidden &&
         error.text.find(" refused for user '") != std::string::npos;
}

Result<> check_unreserved(Kind kind, std::string_view name) {
  if (!name.starts_with("amq.")) return {};
  return fail(Fault::forbidden, "{} name '{}' contains reserved prefix 'amq.*'", name_of(kind),
              name);
}

Result<> check_deletable(const broker::Vhost& vhost, std::string_view exchange) {
  if (!exchange.empty() && !exchange.starts_with("amq.")) return {};
  return fail(Fault::forbidden, "deletion of system {} not allowed",
              vhost.label(Kind::exchange, exchange));
}

Result<> check_publishable(const broker::Exchange& exchange) {
  if (!exchange.declaration().internal) return {};
  return fail(Fault::forbidden, "cannot publish to internal {}", exchange.label());
}

Result<> check_body_size(std::uint64_t bytes, std::uint64_t bytes_max) {
  if (bytes <= bytes_max) return {};
  return fail(Fault::invalid, "message size {} is larger than configured max size {}", bytes,
              bytes_max);
}

}  // namespace waybill::session
