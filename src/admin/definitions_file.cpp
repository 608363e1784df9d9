#include "admin/definitions_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>
#include <map>

#include "admin/amqp_json.h"
#include "admin/components.h"
#include "admin/json_parsing.h"
#include "admin/refusal.h"
#include "broker/cluster_name.h"
#include "broker/limits.h"
#include "session/rights.h"
#include "wire/amqp091/names.h"

namespace waybill::admin {
namespace {

using broker::Kind;

/// For an item's label, its place in the file and in the import, or the line that leaves it out.
constexpr std::size_t kItemBytes = 640;
/// How often an item's text may be repeated in those.
constexpr std::size_t kTextCopies = 4;

/// What describes the file, or the one vhost that it came from.
constexpr std::array<std::string_view, 4> kDescriptiveMembers{"metadata", "tags", "cluster_tags",
                                                              "limits"};

bool holds_nothing(const json::value* value) {
  return value == nullptr || *value == json::array() || *value == json::object();
}

class DefinitionsReader {
 public:
  explicit DefinitionsReader(std::optional<std::string> into) : into_(std::move(into)) {}

  DefinitionsFile read(const json::object& object) && {
    if (std::ranges::none_of(kSections, [&](auto& one) { return object.contains(one.name); })) {
      throw bad_request("not a definitions file: it has no queues, users or other section");
    }
    for (const auto& [name, value] : object) {
      if (value.is_structured() && !holds_nothing(&value)) {
        check_wanted(name);
      }
    }
    for (const Section& section : kSections) {
      if (wants(section)) {
        read_section(section, Fields(object).list(section.name));
      }
    }
    read_own_limits(object);
    return std::move(file_);
  }

 private:
  enum class Scope { broker, vhost };

  struct Section {
    std::string_view name;
    Scope scope;
    /// Names an item. Each `{member}` stands for that member's text.
    std::string_view label;
    void (DefinitionsReader::*read)(const Fields&);
  };

  static const std::array<Section, 10> kSections;

  [[nodiscard]] bool wants(const Section& section) const {
    return !into_ || section.scope == Scope::vhost;
  }

  void leave_out(std::string_view cause) {
    file_.omissions.unsupported.push_back(fmt::format("{}: {}", label_, cause));
  }

  void skip(std::string_view cause) {
    file_.omissions.skipped.push_back(fmt::format("{}: {}", label_, cause));
  }

  void check_wanted(std::string_view member) {
    label_ = fmt::format("the section '{}'", member);
    const auto* section = std::ranges::find(kSections, member, &Section::name);
    if (section != kSections.end() && !wants(*section)) {
      leave_out("it is not part of one vhost's definitions");
    } else if (section == kSections.end() && std::ranges::count(kDescriptiveMembers, member) == 0) {
      leave_out("Waybill has no such thing");
    }
  }

  /// Empty if the item lacks the member that the label begins with.
  [[nodiscard]] std::string label_for(std::string_view form, const json::object& item) const {
    std::string label;
    for (std::size_t open = 0; (open = form.find('{')) != std::string_view::npos;) {
      const std::size_t close = form.find('}');
      const std::string_view member = form.substr(open + 1, close - open - 1);
      const json::value* value = item.if_contains(member);
      const bool is_text = value != nullptr && value->is_string();
      if (!is_text && label.empty()) {
        return "";
      }
      label += form.substr(0, open);
      if (member == "vhost" && into_) {
        label += *into_;
      } else if (is_text) {
        label += value->get_string();
      }
      form.remove_prefix(close + 1);
    }
    return label += form;
  }

  void read_section(const Section& section, const json::array& items) {
    seen_.clear();
    for (std::size_t index = 0; index < items.size(); ++index) {
      item_ = items[index].if_object();
      label_ = item_ != nullptr ? label_for(section.label, *item_) : "";
      if (label_.empty()) {
        label_ = fmt::format("item {} of '{}'", index + 1, section.name);
      }
      try {
        if (item_ == nullptr) {
          throw bad_request("it must be an object");
        }
        (this->*section.read)(Fields(*item_));
      } catch (const Refusal& refusal) {
        leave_out(refusal.what());
      }
    }
  }

  /// Keeps the first of the items that share a name. `form` tells whether a later one differs.
  template <typename Item>
  void keep(DefinitionsFile::Section<Item>& section, Item item, const json::object& form) {
    const auto [first, is_first] = seen_.try_emplace(label_, serialize(form));
    if (is_first) {
      section.emplace_back(label_, std::move(item));
    } else if (parse_object(first->second, nullptr) != form) {
      throw bad_request("it is listed again, differently");
    }
  }

  [[nodiscard]] std::string vhost_of(const Fields& item) const {
    if (!into_ && item.find("vhost") == nullptr) {
      throw bad_request("'vhost' is missing; import the definitions of one vhost into a vhost");
    }
    return into_ ? *into_ : item.name("vhost");
  }

  void keep_parameter(const std::optional<std::string>& vhost, broker::Parameter parameter) {
    auto& section =
        parameter.component == broker::kVhostLimitsComponent ? file_.limits : file_.parameters;
    const auto [first, is_first] =
        seen_parameters_.try_emplace({vhost, parameter.component, parameter.name}, section.size());
    if (is_first) {
      section.emplace_back(label_, DefinitionsFile::Parameter{vhost, std::move(parameter)});
    } else if (value_of(section[first->second].second.parameter) != value_of(parameter)) {
      throw bad_request("it is listed again, differently");
    }
  }

  /// RabbitMQ has them both here and among the parameters.
  void keep_vhost_limits(const std::string& vhost, const json::value* limits) {
    if (holds_nothing(limits)) return;
    keep_parameter(vhost,
                   parameter_from(broker::kVhostLimitsComponent, broker::kVhostLimitsName, limits));
  }

  /// The export of one vhost has its limits at the top.
  void read_own_limits(const json::object& object) {
    label_ = "the section 'limits'";
    try {
      if (const json::value* limits = object.if_contains("limits"); !holds_nothing(limits)) {
        keep_vhost_limits(vhost_of(Fields(object)), limits);
      }
    } catch (const Refusal& refusal) {
      leave_out(refusal.what());
    }
  }

  void read_vhost(const Fields& item) {
    const std::string type = vhost_info_from(item, {}).default_queue_type;
    keep(file_.vhosts, {new_name(item.text("name")), *item_}, *item_);
    if (!is_queue_type(type)) {
      leave_out(fmt::format("Waybill has no default queue type '{}'", type));
    }
    keep_vhost_limits(item.text("name"), item.find("limits"));
  }

  void read_user(const Fields& item) {
    DefinitionsFile::User user{new_name(item.text("name")), password_from(item)};
    if (item.find("tags") != nullptr) {
      user.tags = item.words("tags");
    }
    keep(file_.users, std::move(user), *item_);
    if (const json::value* limits = item.find("limits"); !holds_nothing(limits)) {
      keep_parameter({}, user_limits_from(item.text("name"), *limits));
    }
  }

  void read_permission(const Fields& item) {
    keep(file_.grants, {item.text("user"), vhost_of(item), {}, permission_from(item)}, *item_);
  }

  void read_topic_permission(const Fields& item) {
    keep(file_.grants,
         {item.text("user"), vhost_of(item), item.name("exchange"), topic_permission_from(item)},
         *item_);
  }

  void read_policy(const Fields& item) {
    keep_policy(vhost_of(item), policy_from(broker::Tier::policy, item.text("name"), item));
  }

  void keep_policy(const std::string& vhost, const broker::Policy& policy) {
    keep(file_.policies, {vhost, policy}, to_json(vhost, policy));
    for (const amqp::Field field : amqp::Table(policy.definition)) {
      if (!policy.has_effect(field.name)) {
        skip(fmt::format("the key {} is kept, and sets nothing", field.name));
      }
    }
  }

  void keep_holder(Kind kind, const std::string& vhost, const broker::Declaration& declaration) {
    or_refuse(session::check_unreserved(kind, declaration.name));
    keep(file_.holders, {vhost, kind, declaration}, to_json(kind, vhost, declaration));
  }

  void read_queue(const Fields& item) {
    const std::string name = item.text("name");
    if (amqp::is_server_named(name)) {
      return skip("its client will ask for a new one");
    }
    const auto declaration = declaration_from(Kind::queue, name, item, Durable::by_default);
    keep_holder(Kind::queue, vhost_of(item), declaration);
  }

  void read_exchange(const Fields& item) {
    const std::string name = item.text("name");
    if (const std::string_view type = broker::standard_exchange_type(name); !type.empty()) {
      if (item.text("type", type) != type) {
        throw bad_request("every vhost has it, with the type {}", type);
      }
      return;
    }
    if (name.starts_with("amq.rabbitmq.")) {
      return skip("it is RabbitMQ's own");
    }
    const auto declaration = declaration_from(Kind::exchange, name, item, Durable::by_default);
    // The types of plugins begin with "x-". Any other unknown type is a mistake.
    if (const auto type = broker::Exchange::routing_type(declaration);
        type.starts_with("x-") && !broker::make_router(type)) {
      throw bad_request("Waybill has no exchange type {}", type);
    }
    keep_holder(Kind::exchange, vhost_of(item), declaration);
  }

  void read_binding(const Fields& item) {
    BindingCopy binding{vhost_of(item),
                        item.name("source"),
                        static_cast<Kind>(item.choice("destination_type", {"queue", "exchange"})),
                        item.name("destination"),
                        item.name("routing_key", ""),
                        table_from(item.object("arguments"))};
    if (binding.source.empty() || binding.source == session::kDefaultExchangeAlias) {
      return skip("the default exchange reaches every queue by its name");
    }
    if (binding.kind == Kind::queue && amqp::is_server_named(binding.destination)) {
      return skip("the queue is server-named");
    }
    check_bindable(binding.source, binding.kind, binding.destination);
    file_.bindings.emplace_back(label_, std::move(binding));
  }

  /// Never shows the value, which for a shovel or an upstream holds a password.
  void read_parameter(const Fields& item) {
    if (item.text("component") != kOperatorPolicyComponent) {
      return keep_parameter(vhost_of(item), parameter_from(item.text("component"),
                                                           item.text("name"), item.find("value")));
    }
    keep_policy(vhost_of(item), policy_from(broker::Tier::operator_policy, item.text("name"),
                                            Fields(item.object("value"))));
  }

  void read_global_parameter(const Fields& item) {
    const std::string name = item.text("name");
    if (name == broker::kClusterIdParameter || name == "imported_definition_hash_value" ||
        (name == "cluster_tags" && holds_nothing(item.find("value")))) {
      return;
    }
    if (name == broker::kClusterNameParameter || name == "cluster_tags") {
      return skip("it describes the cluster that the file came from");
    }
    keep_parameter({}, global_parameter_from(name, item_->if_contains("value")));
    if (is_idle_global_parameter(name)) skip("it is kept, and sets nothing");
  }

  const std::optional<std::string> into_;
  DefinitionsFile file_;
  const json::object* item_ = nullptr;  ///< The one being read, which `label_` names.
  std::string label_;
  std::map<std::string, std::string> seen_;  ///< By label. As text, a form takes far less memory.
  /// Places in the file, by vhost, component and name.
  std::map<std::tuple<std::optional<std::string>, std::string, std::string>, std::size_t>
      seen_parameters_;
};

const std::array<DefinitionsReader::Section, 10> DefinitionsReader::kSections{{
    {"vhosts", Scope::broker, "vhost '{name}'", &DefinitionsReader::read_vhost},
    {"users", Scope::broker, "user '{name}'", &DefinitionsReader::read_user},
    {"permissions", Scope::broker, "permission of '{user}' in vhost '{vhost}'",
     &DefinitionsReader::read_permission},
    {"topic_permissions", Scope::broker,
     "topic permission of '{user}' for '{exchange}' in vhost '{vhost}'",
     &DefinitionsReader::read_topic_permission},
    {"policies", Scope::vhost, "policy '{name}' in vhost '{vhost}'",
     &DefinitionsReader::read_policy},
    {"queues", Scope::vhost, "queue '{name}' in vhost '{vhost}'", &DefinitionsReader::read_queue},
    {"exchanges", Scope::vhost, "exchange '{name}' in vhost '{vhost}'",
     &DefinitionsReader::read_exchange},
    {"bindings", Scope::vhost,
     "binding from '{source}' to '{destination}' by '{routing_key}' in vhost '{vhost}'",
     &DefinitionsReader::read_binding},
    {"parameters", Scope::vhost, "{component} '{name}' in vhost '{vhost}'",
     &DefinitionsReader::read_parameter},
    {"global_parameters", Scope::broker, "global parameter '{name}'",
     &DefinitionsReader::read_global_parameter},
}};

}  // namespace

std::string Omissions::reason() const {
  return fmt::format("nothing was imported, because of: {}", fmt::join(unsupported, "; "));
}

broker::Vhost::Info DefinitionsFile::Vhost::info(const broker::Vhost::Info& before) const {
  broker::Vhost::Info info = vhost_info_from(Fields(fields), before);
  if (!is_queue_type(info.default_queue_type)) {
    info.default_queue_type = before.default_queue_type;
  }
  return info;
}

DefinitionsFile read_definitions(std::string_view text, const std::optional<std::string>& into,
                                 http::Reservation* memory) {
  const json::object object = parse_object(text, memory);
  if (memory != nullptr) {
    std::size_t items = 0;
    for (const auto& [name, value] : object)
      items += value.is_array() ? value.get_array().size() : 1;
    memory->grow((items * kItemBytes) + (text.size() * kTextCopies));
  }
  return DefinitionsReader(into).read(object);
}

}  // namespace waybill::admin
