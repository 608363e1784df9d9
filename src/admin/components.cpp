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
#include "links/definitions.h"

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

template <auto kCheck>
links::LocalVhosts checked_link(std::string_view name, const json::value& value) {
  auto vhosts = kCheck(name, value);
  if (!vhosts) throw refusal_of(vhosts.error());
  return std::move(*vhosts);
}

/// Its value may hold a password, so only those who may set it see it.
template <auto kCheck>
constexpr Component link_component(std::string_view component) {
  return {
      component, Role::policymaker, Role::policymaker,
      [](std::string_view name, const json::value& value) { checked_link<kCheck>(name, value); },
      [](const broker::Vhost& own, const broker::Parameter& parameter) {
        for (const std::string& name : checked_link<kCheck>(parameter.name, value_of(parameter))) {
          const broker::Vhost* vhost = own.broker().find_vhost(name);
          if (vhost != nullptr && session::Rights(*vhost, parameter.author()).check_entry())
            continue;
          throw bad_request(R"(Validation failed: user "{}" may not connect to vhost "{}")",
                            parameter.user, name);
        }
      }};
}

constexpr std::array kComponents{
    Component{broker::kVhostLimitsComponent, Role::management, Role::administrator,
              check_vhost_limits},
    link_component<links::check_shovel>(links::kShovelComponent),
    link_component<links::check_upstream>(links::kUpstreamComponent),
    link_component<links::check_upstream_set>(links::kUpstreamSetComponent),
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
