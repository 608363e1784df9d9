#include "broker/routing/bindings.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/definitions.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

std::string sorted_by_name(amqp::Table table) {
  std::vector<amqp::Field> fields;
  for (const amqp::Field field : table) fields.push_back(field);
  std::ranges::stable_sort(fields, {}, &amqp::Field::name);
  amqp::TableBuilder sorted;
  for (const amqp::Field& field : fields) sorted.add(field);
  return sorted.release();
}

void tell_watcher(const Binding& binding, bool added) {
  TopologyWatcher* watcher = binding.source->broker().registry().watcher();
  if (watcher != nullptr) watcher->on_binding(binding, added);
}

}  // namespace

Result<> Bindings::bind(Exchange& source, Holder& destination, std::string_view routing_key,
                        amqp::Table arguments) {
  if (auto valid = source.router().check_route(destination.kind(), routing_key); !valid)
    return valid;
  return source.router().check(arguments).map([&] {
    const Binding* linked =
        link({&source, &destination, std::string(routing_key), sorted_by_name(arguments)});
    if (linked == nullptr) return;
    Definitions::save(*linked);
    source.broker().events().emit("binding.created", *linked);
  });
}

void Bindings::unbind(Exchange& source, Holder& destination, std::string_view routing_key,
                      amqp::Table arguments) {
  const auto found = source.bindings().find(
      {&source, &destination, std::string(routing_key), sorted_by_name(arguments)});
  if (found != source.bindings().end()) unlink(*found);
}

bool Bindings::exists(Exchange& source, Holder& destination, std::string_view routing_key,
                      amqp::Table arguments) {
  return source.bindings().contains(
      {&source, &destination, std::string(routing_key), sorted_by_name(arguments)});
}

const Binding* Bindings::link(Binding binding) {
  binding.source->store().meter().add(cost::kObject + binding.arguments.size());
  const auto [linked, is_new] = binding.source->bindings_.insert(std::move(binding));
  if (!is_new) return nullptr;
  linked->source->router().add(*linked);
  linked->destination->inbound_.insert(&*linked);
  tell_watcher(*linked, true);
  return &*linked;
}

bool Bindings::unlink_any(Holder& holder) {
  const Binding* binding = holder.inbound_.empty() ? nullptr : *holder.inbound_.begin();
  if (binding == nullptr && holder.kind() == Kind::exchange) {
    const auto& outbound = static_cast<Exchange&>(holder).bindings();
    if (!outbound.empty()) binding = &*outbound.begin();
  }
  if (binding != nullptr) unlink(*binding);
  return binding != nullptr;
}

void Bindings::unlink(const Binding& binding) {
  Exchange& source = *binding.source;
  source.store().meter().add(cost::kObject / 2);
  Definitions::erase(binding);
  tell_watcher(binding, false);
  source.broker().events().emit("binding.deleted", binding);
  source.router().remove(binding);
  binding.destination->inbound_.erase(&binding);
  source.bindings_.erase(source.bindings_.find(binding));
  if (source.declaration().auto_delete && source.bindings().empty() && !source.deleted()) {
    source.vhost().delete_exchange(source);
  }
}

}  // namespace waybill::broker
