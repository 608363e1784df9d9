#include "broker/definitions.h"

#include <map>
#include <vector>

#include "broker/broker.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

/// The first byte of a name in the catalog. Its order is the order of loading.
enum Section : char {
  kSetUp = 'A',
  kAppliedFile = 'B',
  kAccess = 'C',
  kVhost = 'E',
  kPolicy = 'G',
  kExchange = 'I',
  kQueue = 'K',
  kBinding = 'M',
};

/// In every queue's entry but those of 0.1.0. See `SparedQueues`.
constexpr std::string_view kLowerWinsField = "lower-wins";

std::string entry_name(Section section, ObjectId id, std::string_view rest = {}) {
  std::string name(1, section);
  amqp::Writer(name).u64(id);
  return name.append(rest);
}

std::string entry_name(const Holder& holder) {
  return entry_name(holder.kind() == Kind::queue ? kQueue : kExchange, holder.id());
}

std::string entry_name(const Binding& binding) {
  std::string name = entry_name(kBinding, binding.source->id());
  amqp::Writer writer(name);
  writer.u64(binding.destination->id());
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

template <typename T>
T& defined(T* object) {
  if (object == nullptr) store::report_damage("the catalog", "names something that it lacks");
  return *object;
}

}  // namespace

void Definitions::save(const Vhost& vhost) {
  amqp::TableBuilder fields;
  fields.add("name", vhost.name())
      .add("description", vhost.info.description)
      .add("tags", vhost.info.tags)
      .add("default-queue-type", vhost.info.default_queue_type);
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
  vhost.broker().store().define(entry_name(kPolicy, vhost.id(), policy.name), fields.view().raw());
}

void Definitions::erase(const Vhost& vhost) {
  vhost.broker().store().define(entry_name(kVhost, vhost.id()), {});
}

void Definitions::erase(const Holder& holder) {
  if (holder.stored()) holder.broker().store().define(entry_name(holder), {});
}

void Definitions::erase(const Binding& binding) {
  if (is_stored(binding)) binding.source->broker().store().define(entry_name(binding), {});
}

void Definitions::erase(const Vhost& vhost, const Policy& policy) {
  vhost.broker().store().define(entry_name(kPolicy, vhost.id(), policy.name), {});
}

void Definitions::save_access(store::Store& store, std::string_view key,
                              std::optional<std::string_view> value) {
  // The mark keeps an empty value from reading as none.
  store.define(entry_name(kAccess, 0, key), value ? "=" + std::string(*value) : "");
}

void Definitions::mark_set_up(store::Store& store, bool set_up) {
  store.define(entry_name(kSetUp, 0), set_up ? "1" : "");
}

bool Definitions::note_applied_file(store::Store& store, std::string_view digest) {
  const std::string name = entry_name(kAppliedFile, 0, digest);
  if (store.catalog().contains(name)) return false;
  store.define(name, "1");
  return true;
}

std::map<ObjectId, std::string> Definitions::keep_consistent(store::Catalog& catalog) {
  std::map<ObjectId, std::string> vhosts;
  std::map<ObjectId, std::string> labels;
  std::erase_if(catalog, [&](const auto& entry) {
    amqp::Reader key(entry.first);
    const auto section = static_cast<Section>(key.u8());
    const ObjectId id = key.u64();
    const Fields fields{amqp::Table(entry.second)};
    if (section == kVhost) vhosts[id] = fields.text("name");
    if (section == kPolicy) return !vhosts.contains(id);
    if (section == kBinding) return !labels.contains(id) || !labels.contains(key.u64());
    if (section != kExchange && section != kQueue) return false;
    const auto vhost = vhosts.find(static_cast<ObjectId>(fields.number("vhost")));
    if (vhost == vhosts.end()) return true;
    labels[id] = label_of(vhost->second, section == kQueue ? Kind::queue : Kind::exchange,
                          fields.text("name"));
    return false;
  });
  return labels;
}

bool Definitions::load(Broker& broker) {
  std::map<ObjectId, Vhost*> vhosts;
  std::vector<Queue*> earlier_queues;
  for (const auto& [name, value] : broker.store().catalog()) {
    amqp::Reader key(name);
    const auto section = static_cast<Section>(key.u8());
    const ObjectId id = key.u64();
    const Fields fields{amqp::Table(value)};
    if (section == kAccess) {
      broker.users().load(key.rest(), std::string_view(value).substr(1));
    } else if (section == kVhost) {
      vhosts[id] = &broker.add_vhost(
          id, fields.text("name"),
          {fields.text("description"), fields.text("tags"), fields.text("default-queue-type")});
    } else if (section == kPolicy) {
      const auto pattern = access::Pattern::compile(fields.text("pattern"));
      defined(vhosts[id]).policies_[std::string(key.rest())] = {
          std::string(key.rest()), defined(pattern ? &*pattern : nullptr), fields.text("apply-to"),
          fields.number("priority"), fields.text("definition")};
    } else if (section == kExchange || section == kQueue) {
      Holder& holder =
          defined(vhosts[static_cast<ObjectId>(fields.number("vhost"))])
              .add(section == kQueue ? Kind::queue : Kind::exchange, id,
                   {fields.text("name"), fields.text("type"), true, fields.flag("auto-delete"),
                    fields.flag("internal"), 0, fields.text("arguments")});
      if (section == kQueue && !fields.flag(kLowerWinsField)) {
        earlier_queues.push_back(static_cast<Queue*>(&holder));
      }
    } else if (section == kBinding) {
      Vhost::link({&defined(dynamic_cast<Exchange*>(broker.find_holder(id))),
                   &defined(broker.find_holder(key.u64())), std::string(key.long_string()),
                   std::string(key.rest())});
    }
  }
  broker.spared_queues().consider(earlier_queues);
  return broker.store().catalog().contains(entry_name(kSetUp, 0));
}

}  // namespace waybill::broker
