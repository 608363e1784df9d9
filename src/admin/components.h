#pragma once

#include <string_view>

#include "admin/call.h"
#include "broker/parameters.h"

/// The kinds of parameter that a vhost can have. Whoever runs one hears of its changes through
/// `broker::ParameterWatchers`.
namespace waybill::admin {

struct Component {
  std::string_view name;
  /// Each also needs the right to enter the vhost.
  Role seen_by;
  Role set_by;
  /// Throws a `Refusal` that names what is wrong, and shows no secret. It runs on any thread, also
  /// before there is a broker.
  void (*check)(std::string_view name, const json::value& value);
  /// Optional, and on the core: throws if the parameter's `user` may not set this value. It is not
  /// asked of an import, which only an administrator makes.
  void (*admit)(const broker::Vhost& vhost, const broker::Parameter& parameter) = nullptr;
};

/// Null if there is none of that name.
[[nodiscard]] const Component* find_component(std::string_view name);

/// These check a value and give the parameter, which has no `user` yet. They throw a `Refusal`.
[[nodiscard]] broker::Parameter parameter_from(std::string_view component, std::string_view name,
                                               const json::value* value);
[[nodiscard]] broker::Parameter global_parameter_from(std::string_view name,
                                                      const json::value* value);
[[nodiscard]] broker::Parameter user_limits_from(std::string_view user, const json::value& value);

/// Any name is kept for tools to read, but these set something up on RabbitMQ that Waybill lacks.
[[nodiscard]] inline bool is_idle_global_parameter(std::string_view name) {
  return name.starts_with("mqtt_");
}

[[nodiscard]] json::value value_of(const broker::Parameter& parameter);

}  // namespace waybill::admin
