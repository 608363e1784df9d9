#include "broker/definitions.h"

#include <map>
#include <vector>

#include "broker/broker.h"
#include "broker/routing/bindings.h"
#include "broker/streams/stream.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

/// The first byte of a name in the catalog. Its order is the order of loading.
enum Section : char {
  kSetUp = 'A',
  kAppliedFile = 'B',
  kAccess = 'C',
  kVhost = 'E',
  kParameter = 'F',
  kPolicy = 'G',
  kOperatorPolicy = 'H',
  kExchange = 'I',
  kQueue = 'K',
  kBinding = 'M',
  kGrouping = 'N',
  kPause = 'P',
  kLineages = 'W',
};

/// In every queue's entry but those of 0.1.0. See `SparedQueues`.
constexpr std::string_view kLowerWinsField = "lower-wins";
/// In the entry of a vhost, queue or exchange that is deleted, while others still depend on it.
constexpr std::string_view kDeletedField = "deleted";
constexpr std::string_view kNextOffsetField = "next-offset";
constexpr std::string_view kTestClockName = "test-clock";

std::string entry_name(Section section, ObjectId id, std::string_view rest = {}) {
  std::string name(1, section);
  amqp::Writer(name).u64(raw(id));
  return name.append(rest);
}

std::string entry_name(const Holder& holder) {
  return entry_name(holder.kind() == Kind::queue ? kQueue : kExchange, holder.id());
}

std::string entry_name(const Vhost& vhost, const Policy& policy) {
  return entry_name(policy.tier == Tier::policy ? kPolicy : kOperatorPolicy, vhost.id(),
                    policy.name);
}

std::string entry_name(const Vhost* vhost, const Parameter& parameter) {
  std::string name = entry_name(kParameter, vhost != nullptr ? vhost->id() : ObjectId{});
  amqp::Writer(name).long_string(parameter.component);
  return name + parameter.name;
}

std::string entry_name(const Binding& binding) {
  std::string name = entry_name(kBinding, binding.source->id());
  amqp::Writer writer(name);
  writer.u64(raw(binding.destination->id()));
  writer.long_string(binding.routing_key);
  return name + binding.arguments;
}

bool is_stored(const Binding& binding) {
  return binding.source->stored() && binding.destination->stored();
}

/// The fields of one entry. One that is missing reads as empty, so later releases can add some.
struct Fields {
  amqp::Table table;

  [[nodiscard]] amqp::Value operator[](std::string_view name) const {
    return table.find(name).value_or(amqp::Value());
  }
  [[nodiscard]] std::string text(std::string_view name) const {
    return std::string((*this)[name].raw);
  }
  [[nodiscard]] bool flag(std::string_view name) const { return (*this)[name].as_bool() == true; }
  [[nodiscard]] std::int64_t number(std::string_view name) const {
    return (*this)[name].as_integer().value_or(0);
  }
};

/// The entry that a queue has beside its own.
std::optional<Fields> find_fields(Section section, const Queue& queue) {
  const store::Catalog& catalog = queue.store().catalog();
  const auto found = queue.stored() ? catalog.find(entry_name(section, queue.id())) : catalog.end();
  return found == catalog.end() ? std::nullopt : std::optional(Fields{amqp::Table(found->second)});
}

template <typename T>
T& defined(T* object) {
  if (object == nullptr) store::report_damage("the catalog", "names something that it lacks");
  return *object;
}

}  // namespace

void Definitions::save(const Vhost& vhost) {
  amqp::TableBuilder fields;
  fields.add("name", vhost.name())
      .add("description", vhost.info().description)
      .add("tags", vhost.info().tags)
      .add("default-queue-type", vhost.info().default_queue_type);
  if (vhost.info().protected_from_deletion) fields.add("protected", true);
  if (vhost.deleted()) fields.add(kDeletedField, true);
  vhost.broker().store().define(entry_name(kVhost, vhost.id()), fields.view().raw());
}

void Definitions::save(const Holder& holder) {
  if (!holder.stored()) return;
  const Declaration& declaration = holder.declaration();
  amqp::TableBuilder fields;
  fields.add("vhost", static_cast<std::int64_t>(holder.vhost().id()))
      .add("name", declaration.name)
      .add("arguments", declaration.table());
  if (holder.kind() == Kind::queue) fields.add(kLowerWinsField, true);
  if (holder.settings().stream) {
    fields.add(kNextOffsetField, static_cast<const Queue&>(holder).stream()->next_offset());
  }
  if (!declaration.type.empty()) fields.add("type", declaration.type);
  if (declaration.auto_delete) fields.add("auto-delete", true);
  if (declaration.internal) fields.add("internal", true);
  holder.broker().store().define(entry_name(holder), fields.view().raw());
}

void Definitions::save(const Binding& binding) {
  if (is_stored(binding)) binding.source->broker().store().define(entry_name(binding), "1");
}

void Definitions::save(const Vhost& vhost, const Policy& policy) {
  amqp::TableBuilder fields;
  fields.add("pattern", policy.pattern.text())
      .add("apply-to", policy.apply_to)
      .add("priority", policy.priority)
      .add("definition", amqp::Table(policy.definition));
  vhost.broker().store().define(entry_name(vhost, policy), fields.view().raw());
}

void Definitions::save(store::Store& store, const Vhost* vhost, const Parameter& parameter) {
  amqp::TableBuilder fields;
  fields.add("value", parameter.value).add("user", parameter.user);
  if (!parameter.token_rights.empty()) fields.add("token-rights", parameter.token_rights);
  store.define(entry_name(vhost, parameter), fields.view().raw());
}

void Definitions::erase(store::Store& store, const Vhost* vhost, const Parameter& parameter) {
  store.define(entry_name(vhost, parameter), {});
}

store::Owner Definitions::key_owner(const Vhost& vhost) {
  return store::owner_named(entry_name(kVhost, vhost.id()));
}

store::Owner Definitions::key_owner(const Holder& holder) {
  return holder.stored() ? store::owner_named(entry_name(holder)) : key_owner(holder.vhost());
}

void Definitions::mark_deleted(const Holder& holder) {
  if (!holder.stored()) return;
  amqp::TableBuilder fields;
  holder.store().define(entry_name(holder), fields.add(kDeletedField, true).view().raw());
}

void Definitions::erase(const Vhost& vhost) {
  if (!vhost.lineages().empty())
    vhost.broker().store().define(entry_name(kLineages, vhost.id()), {});
  vhost.broker().store().define(entry_name(kVhost, vhost.id()), {});
}

void Definitions::erase(const Holder& holder) {
  if (holder.stored()) holder.broker().store().define(entry_name(holder), {});
}

void Definitions::erase(const Binding& binding) {
  if (is_stored(binding)) binding.source->broker().store().define(entry_name(binding), {});
}

void Definitions::erase(const Vhost& vhost, const Policy& policy) {
  vhost.broker().store().define(entry_name(vhost, policy), {});
}

void Definitions::save_grouping(const Queue& queue, const std::optional<Grouping>& grouping) {
  if (!queue.stored()) return;
  amqp::TableBuilder fields;
  if (grouping)
    fields.add("id", static_cast<std::int64_t>(grouping->id)).add("form", grouping->form);
  queue.store().define(entry_name(kGrouping, queue.id()), fields.view().raw());
}

std::optional<Definitions::Grouping> Definitions::grouping_of(const Queue& queue) {
  const auto fields = find_fields(kGrouping, queue);
  if (!fields) return std::nullopt;
  return Grouping{static_cast<ObjectId>(fields->number("id")), fields->text("form")};
}

std::int64_t Definitions::next_offset_of(const Queue& stream) {
  return find_fields(kQueue, stream).value_or(Fields{}).number(kNextOffsetField);
}

void Definitions::save_pause(const Queue& queue, WallTime until) {
  if (!queue.stored()) return;
  amqp::TableBuilder fields;
  if (until != WallTime{}) fields.add("until", ticks(until));
  queue.store().define(entry_name(kPause, queue.id()), fields.view().raw());
}

WallTime Definitions::pause_of(const Queue& queue) {
  return time_of(find_fields(kPause, queue).value_or(Fields{}).number("until"));
}

void Definitions::save_lineages(const Queue& queue) {
  if (!queue.stored()) return;
  queue.store().define(entry_name(kLineages, queue.id()), queue.lineages().encoded());
}

void Definitions::save_lineages(const Vhost& vhost) {
  vhost.broker().store().define(entry_name(kLineages, vhost.id()), vhost.lineages().encoded());
}

void Definitions::save_access(store::Store& store, std::string_view key,
                              std::optional<std::string_view> value) {
  // The mark keeps an empty value from reading as none.
  store.define(entry_name(kAccess, {}, key), value ? "=" + std::string(*value) : "");
}

void Definitions::mark_set_up(store::Store& store, bool set_up) {
  store.define(entry_name(kSetUp, {}), set_up ? "1" : "");
}

void Definitions::allow_test_clock(store::Store& store) {
  store.define(entry_name(kSetUp, {}, kTestClockName), "1");
}

bool Definitions::allows_test_clock(const store::Store& store) {
  return store.catalog().empty() ||
         store.catalog().contains(entry_name(kSetUp, {}, kTestClockName));
}

bool Definitions::note_applied_file(store::Store& store, std::string_view digest) {
  const std::string name = entry_name(kAppliedFile, {}, digest);
  if (store.catalog().contains(name)) return false;
  store.define(name, "1");
  return true;
}

Definitions::Remainder Definitions::keep_consistent(store::Catalog& catalog) {
  std::map<ObjectId, std::string> vhosts;
  Remainder left;
  const auto lacks = [&](std::initializer_list<ObjectId> owners) {
    const auto is_deleted = [&](ObjectId id) { return left.deleted.contains(id); };
    const auto is_there = [&](ObjectId id) {
      return vhosts.contains(id) || left.labels.contains(id);
    };
    if (std::ranges::all_of(owners, is_there)) return false;
    left.dependants_lost += std::ranges::none_of(owners, is_deleted) ? 1 : 0;
    return true;
  };
  std::erase_if(catalog, [&](const auto& entry) {
    amqp::Reader key(entry.first);
    const auto section = static_cast<Section>(key.u8());
    const ObjectId id{key.u64()};
    if (section == kParameter) return id != ObjectId{} && lacks({id});
    if (section == kPolicy || section == kOperatorPolicy || section == kGrouping ||
        section == kPause || section == kLineages) {
      return lacks({id});
    }
    if (section == kBinding) return lacks({id, ObjectId{key.u64()}});
    if (section != kVhost && section != kExchange && section != kQueue) return false;
    const Fields fields{amqp::Table(entry.second)};
    const auto vhost = section == kVhost ? id : static_cast<ObjectId>(fields.number("vhost"));
    if (fields.flag(kDeletedField) || left.deleted.contains(vhost)) {
      left.deleted.insert(id);
      return true;
    }
    if (section == kVhost) {
      vhosts[id] = fields.text("name");
      return false;
    }
    if (lacks({vhost})) return true;
    left.labels[id] = label_of(vhosts[vhost], section == kQueue ? Kind::queue : Kind::exchange,
                               fields.text("name"));
    return false;
  });
  return left;
}

/// Builds the vhosts from the catalog's entries, which come in the order of their names.
class Definitions::Loader {
 public:
  explicit Loader(Broker& broker) : broker_(broker) {}

  void add(const std::string& name, std::string_view value) {
    amqp::Reader key(name);
    const auto section = static_cast<Section>(key.u8());
    const ObjectId id{key.u64()};
    const Fields fields{amqp::Table(value)};
    if (section == kAccess) {
      broker_.users().load(key.rest(), value.substr(1));
    } else if (section == kVhost) {
      add_vhost(id, fields);
    } else if (section == kParameter) {
      add_parameter(id == ObjectId{} ? broker_.parameters() : defined(vhosts_[id]).parameters(),
                    key, fields);
    } else if (section == kPolicy || section == kOperatorPolicy) {
      add_policy(defined(vhosts_[id]), section == kPolicy ? Tier::policy : Tier::operator_policy,
                 std::string(key.rest()), fields);
    } else if ((section == kExchange || section == kQueue) && fields.flag(kDeletedField)) {
      deleted_holders_.insert(id);
      leftovers_.push_back(name);
    } else if (section == kExchange || section == kQueue) {
      add_holder(section == kQueue ? Kind::queue : Kind::exchange, id, fields);
    } else if (section == kBinding) {
      add_binding(name, id, key);
    } else if (section == kLineages) {
      add_lineages(id, value);
    }
  }

  void finish() {
    for (const std::string& name : leftovers_) broker_.store().define(name, {});
    for (Exchange* exchange : unbound_) {
      if (exchange->declaration().auto_delete && exchange->bindings().empty() &&
          !exchange->deleted()) {
        exchange->vhost().delete_exchange(*exchange);
      }
    }
    for (const auto& vhost : deleted_vhosts_) vhost->removal_.remove_all();
    broker_.spared_queues().consider(earlier_queues_);
  }

 private:
  void add_vhost(ObjectId id, const Fields& fields) {
    Vhost::Info info{fields.text("description"), fields.text("tags"),
                     fields.text("default-queue-type"), fields.flag("protected")};
    if (!fields.flag(kDeletedField)) {
      vhosts_[id] = &broker_.add_vhost(id, fields.text("name"), std::move(info));
      return;
    }
    deleted_vhosts_.push_back(
        std::make_shared<Vhost>(broker_, id, fields.text("name"), std::move(info)));
    (vhosts_[id] = deleted_vhosts_.back().get())->deleted_ = true;
  }

  static void add_parameter(Parameters& parameters, amqp::Reader key, const Fields& fields) {
    const std::string component(key.long_string());
    const std::string name(key.rest());
    parameters.all_[component][name] = std::make_shared<const Parameter>(Parameter{
        component, name, fields.text("value"), fields.text("user"), fields.text("token-rights")});
  }

  static void add_policy(Vhost& vhost, Tier tier, const std::string& name, const Fields& fields) {
    const auto pattern = access::Pattern::compile(fields.text("pattern"));
    vhost.policies().all_[tier][name] = std::make_shared<const Policy>(
        Policy{name, defined(pattern ? &*pattern : nullptr), fields.text("apply-to"),
               fields.number("priority"), fields.text("definition"), tier});
  }

  void add_holder(Kind kind, ObjectId id, const Fields& fields) {
    Vhost& vhost = defined(vhosts_[static_cast<ObjectId>(fields.number("vhost"))]);
    Holder& holder =
        vhost.add(kind, id,
                  {fields.text("name"), fields.text("type"), true, fields.flag("auto-delete"),
                   fields.flag("internal"), 0, fields.text("arguments")});
    if (kind == Kind::queue && !fields.flag(kLowerWinsField) && !vhost.deleted()) {
      earlier_queues_.push_back(static_cast<Queue*>(&holder));
    }
  }

  void add_lineages(ObjectId owner, std::string_view value) {
    auto lineages = Lineages::decode(value);
    auto* queue = dynamic_cast<Queue*>(broker_.registry().find(owner));
    (queue != nullptr ? queue->lineages() : defined(vhosts_[owner]).lineages()) =
        defined(lineages ? &*lineages : nullptr);
  }

  void add_binding(const std::string& name, ObjectId source_id, amqp::Reader key) {
    const ObjectId destination{key.u64()};
    auto* source = dynamic_cast<Exchange*>(broker_.registry().find(source_id));
    if (deleted_holders_.contains(source_id) || deleted_holders_.contains(destination)) {
      leftovers_.push_back(name);
      if (source != nullptr) unbound_.push_back(source);
      return;
    }
    Bindings::link({&defined(source), &defined(broker_.registry().find(destination)),
                    std::string(key.long_string()), std::string(key.rest())});
  }

  Broker& broker_;
  std::map<ObjectId, Vhost*> vhosts_;
  std::vector<std::shared_ptr<Vhost>> deleted_vhosts_;
  std::set<ObjectId> deleted_holders_;
  std::vector<std::string> leftovers_;  ///< The entries of those holders and of their bindings.
  std::vector<Exchange*> unbound_;      ///< The sources of those bindings.
  std::vector<Queue*> earlier_queues_;
};

bool Definitions::load(Broker& broker) {
  Loader loader(broker);
  for (const auto& [name, value] : broker.store().catalog()) loader.add(name, value);
  loader.finish();
  return broker.store().catalog().contains(entry_name(kSetUp, {}));
}

}  // namespace waybill::broker
