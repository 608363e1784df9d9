#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "access/users.h"
#include "admin/core.h"
#include "admin/fields.h"
#include "admin/listing.h"
#include "admin/logins.h"
#include "admin/node.h"
#include "admin/refusal.h"
#include "broker/rights.h"
#include "net/http/message.h"

namespace waybill::admin {

/// What a user's tags allow. An administrator has every role, and each other role includes
/// `management`.
enum class Role { management, monitoring, policymaker, administrator };

/// One request, from a user who has the route's role and may enter the vhost in its path.
///
/// A handler runs on an HTTP thread. What touches the broker, such as `vhost` and `queue`, must be
/// inside work for `core`. Refusals are thrown.
struct Call {
  const http::Request& request;
  access::User user;
  http::Fields variables;  ///< The path's segments, by the names in the route.
  Core& core;
  const Node& node;
  Logins& logins;

  [[nodiscard]] const std::string* variable(std::string_view name) const;
  /// Requires that the route has the variable.
  [[nodiscard]] const std::string& operator[](std::string_view name) const;
  [[nodiscard]] json::object body() const { return parse_object(request.body); }

  /// For Waybill's own calls, which refuse a field that they do not know. A misspelt one must not
  /// widen an action. RabbitMQ's calls ignore it, since tools send extras.
  [[nodiscard]] json::object body_with_only(std::initializer_list<std::string_view> known) const;

  [[nodiscard]] bool has(Role role) const;
  [[nodiscard]] bool sees(std::string_view vhost) const;
  /// Whether the user's permission in the path's vhost covers the name, as it would over AMQP.
  [[nodiscard]] bool may(access::Access access, std::string_view name) const;
  void require(access::Access access, broker::Kind kind, std::string_view name) const;
  void require_topic(access::Access access, const broker::Exchange& exchange,
                     std::string_view routing_key) const;

  [[nodiscard]] broker::Broker& broker() const { return core.broker(); }
  [[nodiscard]] Duration uptime() const { return broker().uptime(); }
  [[nodiscard]] broker::Vhost& vhost() const;
  /// The path's vhost, or without one all that the user sees.
  [[nodiscard]] std::vector<broker::Vhost*> vhosts() const;

  /// Whether the path names a queue or an exchange, and which. "amq.default" is the name "".
  [[nodiscard]] broker::Kind kind() const;
  [[nodiscard]] std::string name() const;
  [[nodiscard]] broker::Holder& holder() const;
  [[nodiscard]] broker::Queue& queue() const;
  /// The same, after `require_shared`.
  [[nodiscard]] broker::Queue& shared_queue() const;
  [[nodiscard]] broker::Exchange& exchange() const;
};

/// Refuses a queue that is exclusive to a connection.
void require_shared(const broker::Holder& holder);

struct Route {
  std::string_view method;
  std::string_view path;  ///< After /api. "{name}" stands for any segment.
  Role role;
  http::Response (*handle)(const Call&);
};

using Routes = std::vector<Route>;

[[nodiscard]] Routes overview_routes();
[[nodiscard]] Routes feature_routes();
[[nodiscard]] Routes health_routes();
[[nodiscard]] Routes node_routes();
[[nodiscard]] Routes metrics_routes();
[[nodiscard]] Routes client_routes();
[[nodiscard]] Routes holder_routes();
[[nodiscard]] Routes binding_routes();
[[nodiscard]] Routes message_routes();
[[nodiscard]] Routes transfer_routes();
[[nodiscard]] Routes vhost_routes();
[[nodiscard]] Routes policy_routes();
[[nodiscard]] Routes user_routes();
[[nodiscard]] Routes definition_routes();
[[nodiscard]] Routes backup_routes();

[[nodiscard]] http::Response json_response(const json::value& value, unsigned status = 200);
[[nodiscard]] http::Response list_response(const Call& call, const json::array& rows);
[[nodiscard]] http::Response list_response(const Call& call, const Listing& listing);
[[nodiscard]] inline http::Response no_content() { return {.status = 204}; }
/// The answer to a PUT.
[[nodiscard]] inline http::Response stored(bool is_new) { return {.status = is_new ? 201U : 204U}; }

[[nodiscard]] inline std::int64_t epoch_ms(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

}  // namespace waybill::admin
