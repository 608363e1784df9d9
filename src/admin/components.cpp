#include "admin/components.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "admin/json_parsing.h"
#include "admin/objects.h"
#include "broker/cluster_name.h"
#include "broker/limits.h"

namespace waybill::admin {
namespace {

void check_limits(const json::value& value, const std::array<std::string_view, 2>& known) {
  if (!value.is_object()) throw bad_request("limits must be an object");
  for (const auto& [key, limit] : value.get_object()) {
    const std::string_view name = key;
    if (std::ranges::count(known, name) == 0) {
      throw bad_request("there is no limit '{}' here, only {}", name, fmt::join(known, " and "));
    }
    if (!limit.is_int64()) throw bad_request("'{}' must be a whole number, or -1 for any", name);
  }
}

void check_vhost_limits(std::string_view name, const json::value& value) {
  if (name != broker::kVhostLimitsName) {
    throw bad_request("a vhost's limits must be named '{}'", broker::kVhostLimitsName);
  }
  check_limits(value, {broker::kMaxConnections, broker::kMaxQueues});
}

constexpr std::array kComponents{
    Component{broker::kVhostLimitsComponent, Role::management, Role::administrator,
              check_vhost_limits},
};

broker::Parameter unchecked_parameter(std::string_view component, std::string_view name,
                                      const json::value* value) {
  if (value == nullptr) throw bad_request("'value' is missing");
  broker::Parameter parameter{std::string(component), new_name(name), serialize(*value), ""};
  if (parameter.value.size() > kValueBytesMax) {
    throw bad_request("'value' is over {} bytes", kValueBytesMax);
  }
  return parameter;
}

}  // namespace

const Component* find_component(std::string_view name) {
  const auto* found = std::ranges::find(kComponents, name, &Component::name);
  return found != kComponents.end() ? found : nullptr;
}

broker::Parameter parameter_from(std::string_view component, std::string_view name,
                                 const json::value* value) {
  const Component* found = find_component(component);
  if (found == nullptr) throw bad_request("Waybill has no component '{}'", component);
  broker::Parameter parameter = unchecked_parameter(component, name, value);
  try {
    found->check(name, *value);
  } catch (const Refusal& refusal) {
    // Clients know a bad parameter by these words of RabbitMQ's.
    throw bad_request("Validation failed: {}", refusal.what());
  }
  return parameter;
}

broker::Parameter global_parameter_from(std::string_view name, const json::value* value) {
  broker::Parameter parameter = unchecked_parameter(broker::kGlobalComponent, name, value);
  if (name == broker::kClusterIdParameter) throw bad_request("'{}' cannot be changed", name);
  if (name == broker::kClusterNameParameter) {
    if (!value->is_string()) throw bad_request("'{}' must be a string", name);
    new_name(value->get_string());
  }
  return parameter;
}

broker::Parameter user_limits_from(std::string_view user, const json::value& value) {
  check_limits(value, {broker::kMaxConnections, broker::kMaxChannels});
  return unchecked_parameter(broker::kUserLimitsComponent, user, &value);
}

json::value value_of(const broker::Parameter& parameter) {
  return json::parse(parameter.value, {}, {.max_depth = kJsonDepthMax});
}

}  // namespace waybill::admin
