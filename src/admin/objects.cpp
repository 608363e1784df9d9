#include "admin/objects.h"

#include <boost/algorithm/string/join.hpp>

#include "admin/amqp_json.h"
#include "admin/encoding.h"
#include "admin/refusal.h"

namespace waybill::admin {
namespace {

constexpr std::size_t kMd5HashBytes = 20;

json::array list_of(const std::vector<std::string>& words) {
  return json::array(words.begin(), words.end());
}

/// Some RabbitMQ releases export a type by the name of its module.
std::string queue_type_from(std::string_view given) {
  for (const std::string_view type : {"classic", "quorum", "stream"}) {
    if (given == fmt::format("rabbit_{}_queue", type)) {
      return std::string(type);
    }
  }
  return std::string(given);
}

/// The argument beats the field `type`, which tools send empty to mean the vhost's default.
json::object queue_arguments_from(const Fields& fields) {
  json::object arguments = fields.object("arguments");
  const std::string type = Fields(arguments).text("x-queue-type", fields.text("type", ""));
  arguments.erase("x-queue-type");
  if (!type.empty()) {
    arguments["x-queue-type"] = queue_type_from(type);
  }
  return arguments;
}

}  // namespace

std::string new_name(std::string_view name) {
  if (name.empty() || !is_utf8(name)) {
    throw bad_request("a name must be UTF-8, and not empty");
  }
  return checked_name("name", name);
}

broker::Declaration declaration_from(broker::Kind kind, std::string_view name, const Fields& fields,
                                     Durable durable) {
  const bool is_exchange = kind == broker::Kind::exchange;
  return {.name = new_name(name),
          .type = is_exchange ? fields.name("type", "direct") : "",
          .durable = fields.flag("durable", durable == Durable::by_default),
          .auto_delete = fields.flag("auto_delete"),
          .internal = is_exchange && fields.flag("internal"),
          .arguments =
              table_from(is_exchange ? fields.object("arguments") : queue_arguments_from(fields))};
}

json::object to_json(broker::Kind kind, std::string_view vhost,
                     const broker::Declaration& declaration) {
  json::object object{{"name", as_text(declaration.name)},
                      {"vhost", vhost},
                      {"durable", declaration.durable},
                      {"auto_delete", declaration.auto_delete}};
  json::object arguments = to_json(declaration.table());
  if (kind == broker::Kind::queue) {
    json::value& type = arguments["x-queue-type"];
    if (type != "quorum" && type != "stream") type = "classic";
    object["type"] = type;
  } else {
    object["type"] = declaration.type;
    object["internal"] = declaration.internal;
  }
  object["arguments"] = std::move(arguments);
  return object;
}

broker::Holder* find_holder(const broker::Vhost& vhost, broker::Kind kind, std::string_view name) {
  if (kind == broker::Kind::queue) {
    return vhost.find_queue(name);
  }
  return vhost.find_exchange(name);
}

void declare(broker::Vhost& vhost, broker::Kind kind, const broker::Declaration& declaration) {
  if (kind == broker::Kind::queue) {
    or_refuse(vhost.declare_queue(declaration));
  } else {
    or_refuse(vhost.declare_exchange(declaration));
  }
}

BindingCopy copy_of(const broker::Binding& binding) {
  return {binding.source->vhost().name(), binding.source->name(), binding.destination->kind(),
          binding.destination->name(),    binding.routing_key,    binding.arguments};
}

json::object to_json(const BindingCopy& binding) {
  return {{"source", as_text(binding.source)},
          {"vhost", binding.vhost},
          {"destination", as_text(binding.destination)},
          {"destination_type", name_of(binding.kind)},
          {"routing_key", as_text(binding.routing_key)},
          {"arguments", to_json(amqp::Table(binding.arguments))}};
}

void check_bindable(std::string_view source, broker::Kind kind, std::string_view destination) {
  if (source.empty() || (kind == broker::Kind::exchange && destination.empty())) {
    throw not_authorised("operation not permitted on the default exchange");
  }
}

broker::Policy policy_from(broker::Tier tier, std::string_view name, const Fields& fields) {
  const std::string definition = table_from(fields.object("definition"));
  return or_refuse(broker::Policy::make(
      new_name(name), fields.text("pattern"), fields.word("apply-to", "all"),
      fields.integer("priority", INT32_MIN, INT32_MAX, 0), amqp::Table(definition), tier));
}

json::object to_json(std::string_view vhost, const broker::Policy& policy) {
  return {{"vhost", vhost},
          {"name", policy.name},
          {"pattern", policy.pattern.text()},
          {"apply-to", policy.apply_to},
          {"definition", to_json(amqp::Table(policy.definition))},
          {"priority", policy.priority}};
}

json::object to_parameter(std::string_view vhost, const broker::Policy& policy) {
  json::object value = to_json(vhost, policy);
  value.erase("vhost");
  value.erase("name");
  return {{"vhost", vhost},
          {"component", kOperatorPolicyComponent},
          {"name", policy.name},
          {"value", std::move(value)}};
}

broker::Vhost::Info vhost_info_from(const Fields& fields, broker::Vhost::Info info) {
  for (const Fields& part : {Fields(fields.object("metadata")), fields}) {
    info.description = part.text("description", info.description);
    info.default_queue_type =
        queue_type_from(part.text("default_queue_type", info.default_queue_type));
    info.protected_from_deletion =
        part.flag("protected_from_deletion", info.protected_from_deletion);
    if (part.flag("tracing")) {
      throw bad_request("'tracing' cannot be on: Waybill has no firehose; give queues x-track");
    }
    if (part.find("tags") != nullptr) {
      info.tags = boost::join(part.words("tags"), ",");
    }
  }
  if (info.default_queue_type == "undefined") {  // So RabbitMQ 3.13 exports the default.
    info.default_queue_type.clear();
  }
  return info;
}

json::object to_json(const broker::Vhost::Info& info) {
  const json::object joined{{"tags", info.tags}};
  return {{"description", info.description},
          {"tags", list_of(Fields(joined).words("tags"))},
          {"protected_from_deletion", info.protected_from_deletion},
          {"default_queue_type",
           info.default_queue_type.empty() ? "classic" : info.default_queue_type}};
}

json::object to_json(std::string_view name, const broker::Vhost::Info& info) {
  json::object object = to_json(info);
  const json::object metadata = object;
  object["metadata"] = metadata;
  object["name"] = name;
  return object;
}

bool put_vhost(broker::Broker& broker, std::string_view name, const broker::Vhost::Info& info,
               const access::Identity& maker) {
  const bool is_new = broker.find_vhost(name) == nullptr;
  broker.put_vhost(name, info);
  if (is_new && !maker.token && broker.users().find(maker.name) != nullptr) {
    broker.users().grant(maker.name, name, {".*", ".*", ".*"});
  }
  return is_new;
}

std::optional<access::PasswordHash> password_from(const Fields& fields) {
  const std::string password = fields.text("password", "");
  const std::string encoded = fields.text("password_hash", "");
  if (!password.empty() && !encoded.empty()) {
    throw bad_request("give 'password' or 'password_hash', not both");
  }
  if (!password.empty()) {
    return access::hash_password(password);
  }
  if (fields.find("password") == nullptr && fields.find("password_hash") == nullptr) {
    return std::nullopt;
  }
  const auto bytes = from_base64(encoded);
  if (!bytes) {
    throw bad_request("'password_hash' is not base64");
  }
  // Files from before RabbitMQ 3.6 name no algorithm, and use MD5.
  const auto usual =
      bytes->size() == kMd5HashBytes ? access::kMd5Algorithm : access::kSha256Algorithm;
  return or_refuse(access::import_hash(fields.word("hashing_algorithm", usual), *bytes));
}

json::object to_json(const access::User& user) {
  return {{"name", user.name},
          {"password_hash", to_base64(user.password.bytes)},
          {"hashing_algorithm", user.password.algorithm},
          {"tags", list_of(user.tags)},
          {"limits", json::object()}};
}

access::Permission permission_from(const Fields& fields) {
  const access::Permission given{fields.text("configure"), fields.text("write"),
                                 fields.text("read")};
  return or_refuse(access::Grant::compile(given)).permission();
}

access::Permission topic_permission_from(const Fields& fields) {
  const access::Permission given{"", fields.text("write"), fields.text("read")};
  return or_refuse(access::Grant::compile_topic(given, "user", "vhost")).permission();
}

json::object to_json(std::string_view user, std::string_view vhost,
                     const access::Permission& permission, const std::string* exchange) {
  return {{"user", user},
          {"vhost", vhost},
          {exchange ? "exchange" : "configure", exchange ? *exchange : permission.configure},
          {"write", permission.write},
          {"read", permission.read}};
}

}  // namespace waybill::admin
