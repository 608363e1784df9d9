#include "broker/vhost.h"

#include <algorithm>
#include <vector>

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

}  // namespace

std::string Vhost::label(Kind kind, std::string_view name) const {
  return label_of(name_, kind, name);
}

Result<Queue*> Vhost::queue(std::string_view name) const {
  if (Queue* found = find_queue(name)) return found;
  return fail(ReplyCode::not_found, "no {}", label(Kind::queue, name));
}

Result<Exchange*> Vhost::exchange(std::string_view name) const {
  if (Exchange* found = find_exchange(name)) return found;
  return fail(ReplyCode::not_found, "no {}", label(Kind::exchange, name));
}

Consumer* Vhost::find_reply_consumer(std::string_view address) const {
  const auto found = reply_consumers.find(address);
  return found == reply_consumers.end() ? nullptr : found->second;
}

Holder& Vhost::add(Kind kind, ObjectId id, Declaration declaration) {
  const std::string name = declaration.name;
  Holder* holder = nullptr;
  if (kind == Kind::queue) {
    holder = (queues_[name] = std::make_unique<Queue>(*this, id, std::move(declaration))).get();
  } else {
    holder =
        (exchanges_[name] = std::make_unique<Exchange>(*this, id, std::move(declaration))).get();
  }
  broker_.enrol(*holder);
  apply_policy(*holder);
  return *holder;
}

Result<Queue*> Vhost::declare_queue(Declaration declaration) {
  if (auto valid = check(Kind::queue, declaration); !valid) return tl::unexpected(valid.error());
  Queue* queue = find_queue(declaration.name);
  if (queue == nullptr) {
    queue = static_cast<Queue*>(
        &add(Kind::queue, broker_.new_object_id(), with_defaults(std::move(declaration))));
    Definitions::save(*queue);
    ++broker_.queue_churn.created;
  }
  ++broker_.queue_churn.declared;
  queue->touch();
  return queue;
}

Result<Exchange*> Vhost::declare_exchange(Declaration declaration) {
  if (auto valid = check(Kind::exchange, declaration); !valid) return tl::unexpected(valid.error());
  if (Exchange* exchange = find_exchange(declaration.name)) return exchange;
  Holder& exchange = add(Kind::exchange, broker_.new_object_id(), std::move(declaration));
  Definitions::save(exchange);
  return static_cast<Exchange*>(&exchange);
}

/// Removes a holder with the bindings that lead to it. The exchanges that those leave unbound go
/// too, one after the other, so that a long chain of them cannot exhaust the stack.
void Vhost::retire(Holder& first) {
  for (std::vector<Holder*> doomed{&first}; !doomed.empty();) {
    Holder& holder = *doomed.back();
    doomed.pop_back();
    if (holder.deleted()) continue;
    while (!holder.inbound_.empty()) {
      Exchange& source = *(*holder.inbound_.begin())->source;
      unlink(**holder.inbound_.begin());
      if (source.declaration().auto_delete && source.bindings().empty()) doomed.push_back(&source);
    }
    std::unique_ptr<Holder> owned;
    if (holder.kind() == Kind::queue) {
      owned = std::move(queues_[holder.name()]);
      queues_.erase(holder.name());
      ++broker_.queue_churn.deleted;
      last_found_ = nullptr;
    } else {
      const auto& outbound = static_cast<Exchange&>(holder).bindings();
      while (!outbound.empty()) unlink(*outbound.begin());
      owned = std::move(exchanges_[holder.name()]);
      exchanges_.erase(holder.name());
    }
    Definitions::erase(holder);
    holder.policy_ = nullptr;
    holder.on_deleted();
    broker_.bury(std::move(owned));
  }
}

std::uint64_t Vhost::delete_queue(Queue& queue) {
  const auto ready = queue.ready().count;
  retire(queue);
  return ready;
}

void Vhost::delete_exchange(Exchange& exchange) { retire(exchange); }

void Vhost::detach(Queue& queue, Consumer& consumer) {
  queue.detach(consumer);
  if (queue.declaration().auto_delete && queue.consumers().all().empty()) retire(queue);
}

const Binding* Vhost::link(Binding binding) {
  const auto [linked, is_new] = binding.source->bindings_.insert(std::move(binding));
  if (!is_new) return nullptr;
  linked->source->router().add(*linked);
  linked->destination->inbound_.insert(&*linked);
  return &*linked;
}

void Vhost::unlink(const Binding& binding) {
  Definitions::erase(binding);
  binding.source->router().remove(binding);
  binding.destination->inbound_.erase(&binding);
  auto& all = binding.source->bindings_;
  all.erase(all.find(binding));
}

Result<> Vhost::bind(Exchange& source, Holder& destination, std::string_view routing_key,
                     amqp::Table arguments) {
  return source.router().check(arguments).map([&] {
    const Binding* linked =
        link({&source, &destination, std::string(routing_key), sorted_by_name(arguments)});
    if (linked != nullptr) Definitions::save(*linked);
  });
}

void Vhost::unbind(Exchange& source, Holder& destination, std::string_view routing_key,
                   amqp::Table arguments) {
  const auto found = source.bindings().find(
      {&source, &destination, std::string(routing_key), sorted_by_name(arguments)});
  if (found == source.bindings().end()) return;
  unlink(*found);
  if (source.declaration().auto_delete && source.bindings().empty()) retire(source);
}

const Policy* Vhost::policy_for(const Holder& holder, const std::string* except) const {
  const Policy* best = nullptr;
  for (const auto& [name, policy] : policies_) {
    if (except != nullptr && name == *except) continue;
    if (policy.beats(best) && policy.covers(holder)) best = &policy;
  }
  return best;
}

void Vhost::apply_policy(Holder& holder) const {
  const Policy* policy = policy_for(holder);
  Settings settings = resolve_settings(holder.kind(), holder.declaration().table(),
                                       policy ? amqp::Table(policy->definition) : amqp::Table());
  holder.set_policy(policy, broker_.spared_queues().soften(holder, std::move(settings)));
}

void Vhost::apply_policies(const Policy* changed) {
  const auto apply = [&](Holder& holder) {
    if (holder.policy() == changed || changed->names(holder)) apply_policy(holder);
  };
  for (const auto& [name, queue] : queues_) apply(*queue);
  for (const auto& [name, exchange] : exchanges_) apply(*exchange);
  ++broker_.policy_version;
}

void Vhost::put_policy(Policy policy) {
  Policy& kept = policies_[policy.name];
  if (kept == policy) return;
  kept = std::move(policy);
  Definitions::save(*this, kept);
  apply_policies(&kept);
}

bool Vhost::delete_policy(std::string_view name) {
  const auto found = policies_.find(name);
  if (found == policies_.end()) return false;
  const auto removed = policies_.extract(found);
  Definitions::erase(*this, removed.mapped());
  apply_policies(&removed.mapped());
  return true;
}

void Vhost::clear() {
  std::vector<Holder*> all;
  for (const auto& [name, queue] : queues_) all.push_back(queue.get());
  for (const auto& [name, exchange] : exchanges_) all.push_back(exchange.get());
  for (Holder* holder : all) retire(*holder);
  for (const auto& [name, policy] : std::exchange(policies_, {})) Definitions::erase(*this, policy);
}

}  // namespace waybill::broker
