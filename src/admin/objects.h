#pragma once

#include <string>
#include <string_view>

#include "access/users.h"
#include "admin/fields.h"
#include "broker/broker.h"

/// Each kind of definition as JSON, both ways. The same form serves a PUT, a GET and a definitions
/// file. A bad one is thrown as a `Refusal`.
namespace waybill::admin {

/// As in RabbitMQ, a PUT makes what is transient unless it says otherwise, and a file does not.
enum class Durable : bool { if_asked, by_default };

[[nodiscard]] broker::Declaration declaration_from(broker::Kind kind, std::string_view name,
                                                   const Fields& fields, Durable durable);
/// A queue's arguments always include its type.
[[nodiscard]] json::object to_json(broker::Kind kind, std::string_view vhost,
                                   const broker::Declaration& declaration);

[[nodiscard]] broker::Holder* find_holder(const broker::Vhost& vhost, broker::Kind kind,
                                          std::string_view name);
void declare(broker::Vhost& vhost, broker::Kind kind, const broker::Declaration& declaration);

/// A binding by the names of its ends, for use on any thread.
struct BindingCopy {
  std::string vhost;
  std::string source;
  broker::Kind kind{};  ///< Of the destination.
  std::string destination;
  std::string routing_key;
  std::string arguments;

  [[nodiscard]] std::size_t bytes() const {
    return sizeof(*this) + vhost.size() + source.size() + destination.size() + routing_key.size() +
           arguments.size();
  }
};

[[nodiscard]] BindingCopy copy_of(const broker::Binding& binding);
[[nodiscard]] json::object to_json(const BindingCopy& binding);
/// Refuses a binding from or to the default exchange.
void check_bindable(std::string_view source, broker::Kind kind, std::string_view destination);

[[nodiscard]] broker::Policy policy_from(broker::Tier tier, std::string_view name,
                                         const Fields& fields);
[[nodiscard]] json::object to_json(std::string_view vhost, const broker::Policy& policy);

/// RabbitMQ keeps an operator policy as a parameter of this component, and exports it as one.
inline constexpr std::string_view kOperatorPolicyComponent = "operator_policy";
[[nodiscard]] json::object to_parameter(std::string_view vhost, const broker::Policy& policy);

/// False also if the vhost is gone.
[[nodiscard]] inline bool is_spreading_policies(const broker::Broker& broker,
                                                std::string_view name) {
  const broker::Vhost* vhost = broker.find_vhost(name);
  return vhost != nullptr && vhost->policies().is_spreading();
}

/// What `fields` leaves out stays as in `info`.
[[nodiscard]] broker::Vhost::Info vhost_info_from(const Fields& fields, broker::Vhost::Info info);
[[nodiscard]] json::object to_json(const broker::Vhost::Info& info);
[[nodiscard]] json::object to_json(std::string_view name, const broker::Vhost::Info& info);
[[nodiscard]] inline bool is_queue_type(std::string_view type) {
  return type.empty() || type == "classic" || type == "quorum" || type == "stream";
}
/// As in RabbitMQ, whoever makes a vhost gets every right in it. True if it is new.
bool put_vhost(broker::Broker& broker, std::string_view name, const broker::Vhost::Info& info,
               const access::Identity& maker);

/// From `password`, which is slow, or from `password_hash`. Empty if there is neither.
[[nodiscard]] std::optional<access::PasswordHash> password_from(const Fields& fields);
[[nodiscard]] json::object to_json(const access::User& user);

[[nodiscard]] access::Permission permission_from(const Fields& fields);
[[nodiscard]] access::Permission topic_permission_from(const Fields& fields);
/// With an `exchange`, it is a topic permission.
[[nodiscard]] json::object to_json(std::string_view user, std::string_view vhost,
                                   const access::Permission& permission,
                                   const std::string* exchange = nullptr);

/// For the name of something new. Refuses one that is empty, too long or not UTF-8.
std::string new_name(std::string_view name);

}  // namespace waybill::admin
