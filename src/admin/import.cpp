#include "admin/import.h"

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>

#include "admin/amqp_json.h"
#include "admin/refusal.h"

namespace waybill::admin {
namespace {

using broker::Kind;

constexpr std::array<std::string_view, 10> known_sections{
    "vhosts", "users",     "permissions", "topic_permissions", "policies",
    "queues", "exchanges", "bindings",    "parameters",        "global_parameters"};

/// What describes the file, or the one vhost that it came from.
constexpr std::array<std::string_view, 3> descriptive_members{"metadata", "tags", "cluster_tags"};

bool is_empty_collection(const json::value& value) {
  return value == json::array() || value == json::object();
}

/// What Waybill lacks to make it, if anything.
std::string lack_of(Kind kind, const broker::Declaration& declaration) {
  if (kind == Kind::queue) {
    const auto type = declaration.table().find("x-queue-type");
    return type && type->as_string() == "stream" ? "streams" : "";
  }
  if (declaration.name.starts_with("amq.")) {
    return "such exchange";
  }
  // The types of plugins begin with "x-". Any other unknown type is a mistake.
  const std::string_view type = broker::Exchange::routing_type(declaration);
  return type.starts_with("x-") ? fmt::format("exchange type {}", type) : "";
}

}  // namespace

Import::Import(std::string_view text, std::optional<std::string> into) : into_(std::move(into)) {
  const json::object object = parse_object(text);
  const Fields file(object);
  if (std::ranges::none_of(known_sections, [&](auto name) { return object.contains(name); })) {
    throw bad_request("not a definitions file: it has no queues, users or other section");
  }
  for (const auto& [name, value] : object) {
    const auto* section = std::ranges::find(known_sections, std::string_view(name));
    const bool wanted =
        section != known_sections.end() && (!into_ || section >= &known_sections[4]);
    if (!wanted && value.is_structured() && !is_empty_collection(value) &&
        std::ranges::count(descriptive_members, std::string_view(name)) == 0) {
      unsupported_.push_back(fmt::format("the section '{}': {}", std::string_view(name),
                                         section == known_sections.end()
                                             ? "Waybill has no such thing"
                                             : "it is not part of one vhost's definitions"));
    }
  }
  if (!into_) {
    read_section(file, "vhosts", &Import::read_vhost);
    read_section(file, "users", &Import::read_user);
    read_section(file, "permissions", &Import::read_permission);
    read_section(file, "topic_permissions", &Import::read_topic_permission);
  }
  read_section(file, "policies", &Import::read_policy);
  read_section(file, "queues", &Import::read_queue);
  read_section(file, "exchanges", &Import::read_exchange);
  read_section(file, "bindings", &Import::read_binding);
  read_section(file, "parameters", &Import::read_parameter);
  read_section(file, "global_parameters", &Import::read_global_parameter);
}

void Import::read_section(const Fields& file, std::string_view section,
                          void (Import::*read)(const Fields&)) {
  for (std::size_t number = 1; const json::value& item : file.list(section)) {
    try {
      if (!item.is_object()) {
        throw bad_request("it must be an object");
      }
      (this->*read)(Fields(item.get_object()));
    } catch (const Refusal& refusal) {
      throw bad_request("item {} of '{}': {}", number, section, refusal.what());
    }
    ++number;
  }
}

std::string Import::vhost_of(const Fields& item) const {
  if (!into_ && item.find("vhost") == nullptr) {
    throw bad_request("'vhost' is missing; import the definitions of one vhost into a vhost");
  }
  return into_ ? *into_ : item.name("vhost");
}

void Import::read_vhost(const Fields& item) {
  const std::string name = new_name(item.text("name"));
  broker::Vhost::Info& info = vhosts_[name] = vhost_info_from(item, {});
  const auto lacks = [&](std::string_view what) {
    unsupported_.push_back(fmt::format("vhost '{}': Waybill has no {}", name, what));
  };
  if (!is_queue_type(info.default_queue_type)) {
    lacks(fmt::format("default queue type '{}'", std::exchange(info.default_queue_type, "")));
  }
  if (const json::value* limits = item.find("limits"); limits && !is_empty_collection(*limits)) {
    lacks("limits such as " + serialize(*limits));
  }
  if (Fields(item.object("metadata")).flag("protected_from_deletion")) {
    lacks("protection from deletion");
  }
}

void Import::read_user(const Fields& item) {
  const std::string name = new_name(item.text("name"));
  users_[name] = {name, password_from(item).value_or(access::PasswordHash()), item.words("tags")};
  for (const auto& limit : item.object("limits")) {
    unsupported_.push_back(fmt::format("the limit {} of user '{}': Waybill has no user limits",
                                       std::string_view(limit.key()), name));
  }
}

void Import::read_permission(const Fields& item) {
  grants_.push_back({item.text("user"), vhost_of(item), std::nullopt, permission_from(item)});
}

void Import::read_topic_permission(const Fields& item) {
  grants_.push_back(
      {item.text("user"), vhost_of(item), item.name("exchange"), topic_permission_from(item)});
}

void Import::read_policy(const Fields& item) {
  const auto& [vhost, policy] =
      policies_.emplace_back(vhost_of(item), policy_from(item.text("name"), item));
  for (const amqp::Field field : amqp::Table(policy.definition)) {
    if (!broker::policy_key_has_effect(field.name)) {
      unsupported_.push_back(
          fmt::format("the key {} of policy '{}' in vhost '{}': it has no effect", field.name,
                      policy.name, vhost));
    }
  }
}

void Import::read_holder(Kind kind, const Fields& item) {
  if (kind == Kind::exchange && !broker::standard_exchange_type(item.text("name")).empty()) {
    return;  // Every vhost has these.
  }
  const broker::Declaration declaration = declaration_from(kind, item.text("name"), item);
  const Key key{vhost_of(item), kind, declaration.name};
  const std::string label = label_of(vhost_of(item), kind, declaration.name);
  if (const std::string lack = lack_of(kind, declaration); !lack.empty()) {
    left_out_.insert(key);
    unsupported_.push_back(fmt::format("{}: Waybill has no {}", label, lack));
    return;
  }
  const auto parts = [](const broker::Declaration& one) {
    return std::tie(one.type, one.durable, one.auto_delete, one.internal, one.arguments);
  };
  if (parts(holders_.emplace(key, declaration).first->second) != parts(declaration)) {
    throw bad_request("{} is defined twice, differently", label);
  }
}

void Import::read_binding(const Fields& item) {
  BindingCopy binding{vhost_of(item),
                      item.name("source"),
                      static_cast<Kind>(item.choice("destination_type", {"queue", "exchange"})),
                      item.name("destination"),
                      item.name("routing_key", ""),
                      table_from(item.object("arguments"))};
  check_bindable(binding.source, binding.kind, binding.destination);
  if (binding.source.starts_with("amq.rabbitmq.") ||
      left_out_.contains({binding.vhost, Kind::exchange, binding.source}) ||
      left_out_.contains({binding.vhost, binding.kind, binding.destination})) {
    unsupported_.push_back(fmt::format("the binding from '{}' to {}: one end is left out",
                                       binding.source,
                                       label_of(binding.vhost, binding.kind, binding.destination)));
    return;
  }
  bindings_.push_back(std::move(binding));
}

void Import::read_parameter(const Fields& item) {
  // Never its value, which for a shovel or an upstream holds a password.
  unsupported_.push_back(fmt::format("the {} '{}' in vhost '{}': Waybill has no such parameter",
                                     item.text("component"), item.text("name"), vhost_of(item)));
}

void Import::read_global_parameter(const Fields& item) {
  const json::value* value = item.find("value");
  if (item.text("name") != "internal_cluster_id" && value && !is_empty_collection(*value)) {
    unsupported_.push_back(
        fmt::format("the global parameter '{}': Waybill has none", item.text("name")));
  }
}

void Import::check_vhost_exists(broker::Broker& broker, const std::string& vhost) const {
  if (!vhosts_.contains(vhost) && broker.find_vhost(vhost) == nullptr) {
    throw bad_request("vhost '{}' is neither in the file nor in the broker", vhost);
  }
}

void Import::check_holder(broker::Broker& broker, const Key& key,
                          const broker::Declaration& declaration) const {
  const auto& [vhost_name, kind, name] = key;
  check_vhost_exists(broker, vhost_name);
  broker::Vhost fresh(broker, 0, vhost_name, {});
  broker::Vhost* found = broker.find_vhost(vhost_name);
  broker::Vhost& vhost = found != nullptr ? *found : fresh;
  // The answer depends on the default queue type, which the file may be about to change.
  const auto planned = vhosts_.find(vhost_name);
  const auto info =
      std::exchange(vhost.info, planned != vhosts_.end() ? planned->second : vhost.info);
  const auto valid = vhost.check(kind, declaration);
  vhost.info = info;
  if (!valid) {
    throw bad_request("{}: {}", label_of(vhost_name, kind, name), valid.error().text);
  }
}

broker::Declaration Import::declaration_of(broker::Broker& broker, const Key& key) const {
  if (const auto planned = holders_.find(key); planned != holders_.end()) {
    return planned->second;
  }
  const auto& [vhost_name, kind, name] = key;
  check_vhost_exists(broker, vhost_name);
  if (const broker::Vhost* vhost = broker.find_vhost(vhost_name)) {
    if (const broker::Holder* holder = find_holder(*vhost, kind, name)) {
      return holder->declaration();
    }
  }
  const std::string_view standard_type = broker::standard_exchange_type(name);
  if (kind == Kind::queue || standard_type.empty()) {
    throw bad_request("a binding names {}, which is neither in the file nor in the broker",
                      label_of(vhost_name, kind, name));
  }
  return {name, std::string(standard_type)};
}

void Import::check(broker::Broker& broker) const {
  for (const GrantItem& grant : grants_) {
    check_vhost_exists(broker, grant.vhost);
    if (!users_.contains(grant.user) && broker.users().find(grant.user) == nullptr) {
      throw bad_request("user '{}' is neither in the file nor in the broker", grant.user);
    }
  }
  for (const auto& [vhost, policy] : policies_) {
    check_vhost_exists(broker, vhost);
  }
  for (const auto& [key, declaration] : holders_) {
    check_holder(broker, key, declaration);
  }
  for (const BindingCopy& binding : bindings_) {
    std::ignore = declaration_of(broker, {binding.vhost, binding.kind, binding.destination});
    const auto source = declaration_of(broker, {binding.vhost, Kind::exchange, binding.source});
    const auto router = broker::make_router(broker::Exchange::routing_type(source));
    or_refuse(router->check(amqp::Table(binding.arguments)));
  }
}

void Import::apply(broker::Broker& broker, std::string_view user) {
  check(broker);
  for (const auto& [name, info] : vhosts_) {
    put_vhost(broker, name, info, user);
  }
  for (const auto& [name, one] : users_) {
    broker.users().put(name, one.password, one.tags);
  }
  for (const auto& [name, vhost, exchange, permission] : grants_) {
    exchange ? broker.users().grant_topic(name, vhost, *exchange, permission)
             : broker.users().grant(name, vhost, permission);
  }
  for (const auto& [vhost, policy] : policies_) {
    broker.find_vhost(vhost)->put_policy(policy);
  }
  for (const auto& [key, declaration] : holders_) {
    declare(*broker.find_vhost(std::get<0>(key)), std::get<1>(key), declaration);
  }
  for (const BindingCopy& binding : bindings_) {
    broker::Vhost& vhost = *broker.find_vhost(binding.vhost);
    or_refuse(vhost.bind(*vhost.find_exchange(binding.source),
                         *find_holder(vhost, binding.kind, binding.destination),
                         binding.routing_key, amqp::Table(binding.arguments)));
  }
}

}  // namespace waybill::admin
