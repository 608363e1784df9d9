#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "access/users.h"
#include "admin/core.h"
#include "admin/fields.h"
#include "admin/logins.h"
#include "admin/node.h"
#include "admin/refusal.h"
#include "net/http/reservation.h"
#include "session/session.h"

namespace waybill::admin {

/// What a user's tags allow. An administrator has every role, and each other role includes
/// `management`.
enum class Role { management, monitoring, policymaker, administrator };

/// One request, from a user who has the endpoint's role and may enter the vhost in its path.
///
/// A handler runs on an HTTP thread. What touches the broker, such as `vhost` and `queue`, must be
/// inside work for `core`. Refusals are thrown. The call lives until its answer has been sent.
struct Call {
  const http::Request& request;
  Caller user;  ///< Without its permissions, which may be many and are looked up when needed.
  http::Fields variables;  ///< The path's segments, by the names in the endpoint.
  Core& core;
  const Node& node;
  Logins& logins;
  std::shared_ptr<http::Reservation> reservation;
  http::Reservation& memory = *reservation;  ///< Charge it before holding anything large.

  [[nodiscard]] const std::string* variable(std::string_view name) const;
  /// Requires that the endpoint has the variable.
  [[nodiscard]] const std::string& operator[](std::string_view name) const;
  /// Charges the parsed form, and as much again for what is made of it.
  [[nodiscard]] json::object body() const;

  /// For Waybill's own calls, which refuse a field that they do not know. A misspelt one must not
  /// widen an action. RabbitMQ's calls ignore it, since tools send extras.
  [[nodiscard]] json::object body_with_only(const std::vector<std::string_view>& known) const;

  [[nodiscard]] bool has(Role role) const;
  void require(Role role) const;
  [[nodiscard]] bool sees(std::string_view vhost) const;
  /// Whether the user's permission in the path's vhost covers the name, as it would over AMQP.
  [[nodiscard]] bool may(access::Access access, broker::Kind kind, std::string_view name) const;
  /// Refuses unless the user has that right to the path's queue or exchange.
  void require(access::Access access) const;
  /// The user at work in the path's vhost, as over AMQP. Keep it for one slice only.
  [[nodiscard]] session::Session open_session() const;

  [[nodiscard]] broker::Broker& broker() const { return core.broker(); }
  [[nodiscard]] Duration uptime() const { return broker().uptime(); }
  [[nodiscard]] broker::Vhost& vhost() const;
  /// Refuses if the path names a vhost that does not exist.
  void require_vhost_in_path() const;

  /// Whether the path names a queue or an exchange, and which. "amq.default" is the name "".
  [[nodiscard]] broker::Kind kind() const;
  [[nodiscard]] std::string name() const;
  [[nodiscard]] broker::Holder& holder() const;
  [[nodiscard]] broker::Queue& queue() const;
  /// The same, if the user may take its messages, and no connection has it to itself.
  [[nodiscard]] broker::Queue& consumable_queue() const;
  [[nodiscard]] broker::Exchange& exchange() const;
  /// The path's queue or exchange, if the user may read from it.
  [[nodiscard]] broker::Holder& readable_holder() const;
};

struct Endpoint {
  std::string_view method;
  std::string_view path;  ///< After /api. "{name}" stands for any segment.
  Role role;
  http::Response (*handle)(const Call&);
};

using Endpoints = std::vector<Endpoint>;

[[nodiscard]] Endpoints overview_endpoints();
[[nodiscard]] Endpoints feature_endpoints();
[[nodiscard]] Endpoints health_endpoints();
[[nodiscard]] Endpoints node_endpoints();
[[nodiscard]] Endpoints clock_endpoints();
[[nodiscard]] Endpoints metrics_endpoints();
[[nodiscard]] Endpoints client_endpoints();
[[nodiscard]] Endpoints consumer_endpoints();
[[nodiscard]] Endpoints holder_endpoints();
[[nodiscard]] Endpoints flow_endpoints();
[[nodiscard]] Endpoints binding_endpoints();
[[nodiscard]] Endpoints message_endpoints();
[[nodiscard]] Endpoints action_endpoints();
[[nodiscard]] Endpoints handover_endpoints();
[[nodiscard]] Endpoints peek_endpoints();
[[nodiscard]] Endpoints schedule_endpoints();
[[nodiscard]] Endpoints publish_endpoints();
[[nodiscard]] Endpoints get_endpoints();
[[nodiscard]] Endpoints vhost_endpoints();
[[nodiscard]] Endpoints policy_endpoints();
[[nodiscard]] Endpoints parameter_endpoints();
[[nodiscard]] Endpoints limit_endpoints();
[[nodiscard]] Endpoints user_endpoints();
[[nodiscard]] Endpoints definition_endpoints();
[[nodiscard]] Endpoints backup_endpoints();
[[nodiscard]] Endpoints link_endpoints();
[[nodiscard]] Endpoints topology_endpoints();
[[nodiscard]] Endpoints own_rights_endpoints();

[[nodiscard]] http::Response json_response(const json::value& value, unsigned status = 200);
[[nodiscard]] inline http::Response no_content() { return {.status = 204}; }
/// The answer to a PUT.
[[nodiscard]] inline http::Response stored(bool is_new) { return {.status = is_new ? 201U : 204U}; }

[[nodiscard]] inline std::int64_t epoch_ms(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}
/// Rounded up, since a message never fires before the time that is shown.
[[nodiscard]] inline std::int64_t due_ms(WallTime due) {
  return std::chrono::ceil<std::chrono::milliseconds>(due.time_since_epoch()).count();
}

}  // namespace waybill::admin
