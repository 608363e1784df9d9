#include "session/rights.h"

#include "broker/broker.h"

namespace waybill::session {

using access::Access;
using broker::Kind;

Rights::Rights(const broker::Vhost& vhost, std::string user)
    : vhost_(vhost), users_(vhost.broker().users()), name_(std::move(user)) {}

void Rights::refresh() const {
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
  if (user_ == nullptr) return fail(Fault::forbidden, "user '{}' is deleted", name_);
  return fail(Fault::forbidden, "access to vhost '{}' is revoked for user '{}'", vhost_.name(),
              name_);
}

Result<> Rights::check(Access access, Kind kind, std::string_view name) const {
  refresh();
  if (kind == Kind::exchange && name.empty()) name = kDefaultExchangeAlias;
  vhost_.broker().meter().add(cost::kLookUp);
  if (grant_ != nullptr && grant_->allows(access, name)) return {};
  return fail(Fault::forbidden, "{} access to {} refused for user '{}'", to_string(access),
              vhost_.label(kind, name), name_);
}

Result<> Rights::check_topic(Access access, const broker::Exchange& exchange,
                             std::string_view routing_key) const {
  refresh();
  if (user_ == nullptr) return check_entry();
  if (!exchange.is_topic() || user_->topic_grants.empty()) return {};
  vhost_.broker().meter().add(cost::kLookUp);
  if (user_->allows_topic(vhost_.name(), exchange.name(), access, routing_key)) return {};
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
  return fail(Fault::invalid, "user_id property set to '{}' but authenticated user was '{}'",
              user_id, name_);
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
