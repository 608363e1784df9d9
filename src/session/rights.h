#pragma once

#include <string>
#include <string_view>

#include "access/token.h"
#include "broker/vhost.h"
#include "session/types.h"

namespace waybill::session {

/// The default exchange's name in permissions and URLs.
inline constexpr std::string_view kDefaultExchangeAlias = "amq.default";

/// What one user may do in one vhost, over any protocol. It follows every change of the user's
/// permissions, and allows nothing once the user or the vhost is deleted. The bearer of a token has
/// that token's rights instead. The refusals are in RabbitMQ's words.
class Rights {
 public:
  /// `vhost` must outlive it.
  Rights(const broker::Vhost& vhost, access::Identity identity);

  [[nodiscard]] const std::string& user_name() const { return name_; }
  /// An answer holds for as long as this stays the same.
  [[nodiscard]] std::uint64_t version() const { return users_.version() + token_changes_; }

  /// Null for a stored user.
  [[nodiscard]] const access::Token* token() const { return token_.get(); }
  /// From then on the user may stay in the vhost, but do nothing.
  void expire_token();
  [[nodiscard]] bool has_expired() const { return has_expired_; }
  /// Refuses a token that is another user's, or has no scope in the vhost.
  [[nodiscard]] Result<> renew_token(access::SharedToken token);

  /// Whether the user may be in the vhost at all. The error says what has been taken away.
  [[nodiscard]] Result<> check_entry() const;
  [[nodiscard]] Result<> check(access::Access access, broker::Kind kind,
                               std::string_view name) const;
  /// Passes for an exchange of any other type.
  [[nodiscard, gnu::noinline]] Result<> check_topic(access::Access access,
                                                    const broker::Exchange& exchange,
                                                    std::string_view routing_key) const;
  /// Naming a dead-letter or alternate exchange in a new queue or exchange takes the rights to read
  /// from that and to publish to this.
  [[nodiscard]] Result<> check_onward(broker::Kind kind,
                                      const broker::Declaration& declaration) const;
  /// For the `user_id` property of a message.
  [[nodiscard, gnu::noinline]] Result<> check_user_id(std::string_view user_id) const;

 private:
  void refresh() const;
  [[nodiscard]] bool token_allows(access::Access access, std::string_view name,
                                  std::optional<std::string_view> routing_key) const;

  const broker::Vhost& vhost_;
  const access::Users& users_;
  std::string name_;
  access::SharedToken token_;
  std::uint64_t token_changes_ = 0;
  bool has_expired_ = false;
  mutable std::uint64_t version_ = 0;
  mutable const access::User* user_ = nullptr;
  mutable const access::Grant* grant_ = nullptr;
};

/// Whether `Rights::check` or `check_topic` has refused, and not a rule that binds every user.
[[nodiscard]] bool is_missing_permission(const Error& error);

// What no user may do.

[[nodiscard]] Result<> check_unreserved(broker::Kind kind, std::string_view name);
[[nodiscard]] Result<> check_deletable(const broker::Vhost& vhost, std::string_view exchange);
[[nodiscard]] Result<> check_publishable(const broker::Exchange& exchange);
[[nodiscard]] Result<> check_body_size(std::uint64_t bytes, std::uint64_t bytes_max);

}  // namespace waybill::session
