#include "broker/vhost.h"

#include "broker/broker.h"
#include "broker/checks.h"
#include "broker/definitions.h"

namespace waybill::broker {

std::string Vhost::label(Kind kind, std::string_view name) const {
  return label_of(name_, kind, name);
}

Result<Queue*> Vhost::queue(std::string_view name) const {
  if (Queue* found = find_queue(name)) return found;
  return fail(Fault::not_found, "no {}", label(Kind::queue, name));
}

Result<Exchange*> Vhost::exchange(std::string_view name) const {
  if (Exchange* found = find_exchange(name)) return found;
  return fail(Fault::not_found, "no {}", label(Kind::exchange, name));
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
  in_order(kind).insert(*holder);
  broker_.registry().add(*holder);
  broker_.sampler().on_added(*holder);
  broker_.meter().add(cost::kObject);
  policies_.apply_to(*holder);
  return *holder;
}

Result<Queue*> Vhost::declare_queue(Declaration declaration) {
  if (auto valid = check_declare(*this, info_.default_queue_type, Kind::queue, declaration);
      !valid) {
    return tl::unexpected(valid.error());
  }
  QueueChurn& churn = broker_.statistics().queue_churn;
  Queue* queue = find_queue(declaration.name);
  if (queue == nullptr) {
    queue = static_cast<Queue*>(
        &add(Kind::queue, broker_.registry().new_id(),
             with_queue_type(info_.default_queue_type, std::move(declaration))));
    Definitions::save(*queue);
    ++churn.created;
    warn_of_idle_setting(*queue);
    broker_.ignored_arguments().warn_of(*queue);
    broker_.events().emit("queue.created", *queue);
  }
  ++churn.declared;
  queue->touch();
  return queue;
}

Result<Exchange*> Vhost::declare_exchange(Declaration declaration) {
  if (auto valid = check_declare(*this, info_.default_queue_type, Kind::exchange, declaration);
      !valid) {
    return tl::unexpected(valid.error());
  }
  if (Exchange* exchange = find_exchange(declaration.name)) return exchange;
  Holder& exchange = add(Kind::exchange, broker_.registry().new_id(), std::move(declaration));
  Definitions::save(exchange);
  broker_.ignored_arguments().warn_of(exchange);
  broker_.events().emit("exchange.created", exchange);
  return static_cast<Exchange*>(&exchange);
}

template <typename T>
void Vhost::retire(ByName<T>& all, T& retired) {
  const auto found = all.find(retired.name());
  Holder& holder = retired;
  broker_.events().emit(holder.kind() == Kind::queue ? "queue.deleted" : "exchange.deleted",
                        holder);
  broker_.registry().retire(std::move(found->second));
  all.erase(found);
  holder.unlink();
  last_found_ = nullptr;
  broker_.meter().add(2 * cost::kObject);
  holder.on_deleted();
  if (auto* watcher = broker_.registry().watcher()) watcher->on_changed(holder);
  removal_.take_apart(holder);
}

std::uint64_t Vhost::delete_queue(Queue& queue) {
  const auto ready = queue.ready().count;
  ++broker_.statistics().queue_churn.deleted;
  retire(queues_, queue);
  return ready;
}

void Vhost::delete_exchange(Exchange& exchange) { retire(exchanges_, exchange); }

void Vhost::detach(Queue& queue, Consumer& consumer) {
  queue.dispatcher().detach(consumer);
  if (queue.declaration().auto_delete && queue.consumers().empty() && !queue.deleted()) {
    delete_unused(queue);
  }
}

void Vhost::delete_unused(Queue& queue) {
  auto slice = [&broker = broker_, id = queue.id(), owed = OwedMoves()]() mutable {
    auto* found = static_cast<Queue*>(broker.registry().find(id));
    if (found == nullptr || found->deleted()) return Progress::done;
    if (found->declaration().exclusive_to == 0 && !found->consumers().empty())
      return Progress::done;
    if (!owed.are_made(*found)) return Progress::waiting;
    found->vhost().delete_queue(*found);
    return Progress::done;
  };
  if (slice() != Progress::done) broker_.scheduler().start(Stage::background, id(), slice);
}

}  // namespace waybill::broker
