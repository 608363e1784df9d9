#include "broker/routing/placement.h"

#include "broker/queues/dead_letters.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/queues/death.h"
#include "broker/queues/link_id.h"
#include "broker/timers/recurring.h"

namespace waybill::broker {

Placement::Placement(Vhost& vhost, const Message& message, const amqp::Properties& properties,
                     const Directives& directives, Origin origin)
    : vhost_(vhost),
      broker_(vhost.broker()),
      message_(&message),
      properties_(properties),
      directives_(directives),
      origin_(origin),
      if_full_(directives.moving ? IfFull::stay : IfFull::overflow),
      scheduled_(directives.due > broker_.now()) {}

void Placement::match_key(Exchange& exchange, std::string_view key, Matches& found) {
  if (!exchange.is_default()) {
    const std::size_t before = found.holders.size();
    const Work work =
        exchange.router().match(key, properties_.headers.value_or(amqp::Table()), found);
    broker_.meter().add(work + ((found.holders.size() - before) * cost::kRowScan));
  } else if (Queue* queue = vhost_.find_queue(key)) {
    found.holders.push_back(queue);
  } else if (key.starts_with(kReplyQueue)) {
    Consumer* consumer = vhost_.reply_addresses().find(key);
    if (consumer != nullptr && std::ranges::count(reply_consumers_, consumer) == 0) {
      reply_consumers_.push_back(consumer);
    }
    // As on RabbitMQ, a server that answers a client which has left gets no return.
    replied_ |= consumer != nullptr || (origin_ == Origin::publish && is_reply_address(key));
  }
}

void Placement::match(Exchange& exchange, RouteSearch& search) {
  const auto add_matches = [&](std::string_view key) {
    return search.add_found([&](Matches& found) { match_key(exchange, key, found); });
  };
  const auto& shard_key = exchange.shard_key();
  const std::string shard = shard_key ? shard_key->in(properties_) : std::string();
  bool any = add_matches(shard_key ? shard : message_->routing_key);
  if (directives_.schedule_key && exchange.router().shards()) [[unlikely]] {
    note_shards(exchange, search);
  }
  if (has_more_keys() && exchange.routes_by_key()) {
    const amqp::Array hidden = directives_.bcc.value_or(amqp::Array(message_->notes.hidden_keys));
    const auto shown = message_->has(Message::kRekeyed) ? std::nullopt : directives_.cc;
    for (const amqp::Array keys : {shown.value_or(amqp::Array()), hidden}) {
      for (const auto key : keys) {
        if (key.type == amqp::FieldType::string) any |= add_matches(key.raw);
      }
    }
  }
  const auto& alternate = exchange.settings().alternate_exchange;
  if (any || !alternate || alternate->empty()) return;
  Exchange* other = vhost_.find_exchange(*alternate);
  if (other != nullptr) search.add(*other);
}

void Placement::note_shards(const Exchange& exchange, RouteSearch& search) {
  if (!directives_.cancel && !directives_.due && !directives_.first_run) return;
  broker_.meter().add(exchange.bindings().size() * cost::kLookUp);
  for (const Binding& binding : exchange.bindings()) {
    Holder& shard = *binding.destination;
    if (shard.deleted()) continue;
    if (directives_.cancel) {
      search.add(shard);
    } else if (shard.kind() == Kind::queue) {
      shards_.push_back(&shard);
    }
  }
}

bool Placement::plan_shards(IfCold if_cold) {
  if (std::ranges::count(targets_, Admission::store, &Target::admission) == 0) return true;
  std::ranges::sort(shards_);
  shards_.erase(std::ranges::unique(shards_).begin(), shards_.end());
  bool complete = true;
  for (Holder* shard : shards_) {
    if (std::ranges::count(targets_, shard, &Target::holder) > 0) continue;
    complete &= plan_replacing(*shard, if_cold);
  }
  return complete;
}

Result<bool> Placement::stops_at(Exchange& exchange) {
  if (directives_.first_run) return true;
  if (directives_.schedule_key && (directives_.cancel || directives_.x_delay)) {
    keyed_exchanges_.push_back(&exchange);
  }
  if (directives_.cancel || !directives_.x_delay) return false;
  return directives_.exchange_delay().map([this](Duration delay) {
    exchange_delay_ = delay;
    return delay > Duration::zero();
  });
}

Result<> Placement::route(Exchange& exchange) {
  // The commonest route of all can reach nothing twice.
  if (exchange.is_default() && !has_more_keys()) {
    if (Queue* queue = vhost_.find_queue(message_->routing_key)) {
      targets_.emplace_back().holder = queue;
      return {};
    }
  }
  return follow_bindings(exchange);
}

[[gnu::flatten]] Result<> Placement::follow_bindings(Exchange& exchange) {
  RouteSearch& reached = vhost_.route_search();
  reached.begin(exchange);
  for (std::size_t next = 0; next < reached.size(); ++next) {
    Holder& holder = reached[next];
    if (holder.kind() == Kind::exchange) {
      auto& through = static_cast<Exchange&>(holder);
      const Result<bool> stops = through.delayed() ? stops_at(through) : false;
      if (!stops) return tl::unexpected(stops.error());
      if (!*stops) {
        match(through, reached);
        continue;
      }
    }
    targets_.emplace_back().holder = &holder;
  }
  // So many queues do not stay in the CPU's cache from one message to the next.
  constexpr std::size_t kCachedTargetsMax = 256;
  if (targets_.size() > kCachedTargetsMax) broker_.meter().add(targets_.size() * cost::kLookUp);
  return {};
}

void Placement::aim_at(amqp::Array queue_names) {
  aimed_ = true;
  for (const auto name : queue_names) {
    if (Queue* queue = vhost_.find_queue(name.raw)) {
      targets_.push_back({queue});
    } else {
      gone_.add(name);
    }
  }
}

void Placement::aim_at(Queue& queue) {
  aimed_ = true;
  targets_.push_back({&queue});
}

Queue* Placement::find_stream() const {
  const auto found = std::ranges::find_if(
      targets_, [](const Target& target) { return target.holder->settings().stream; });
  return found != targets_.end() ? static_cast<Queue*>(found->holder) : nullptr;
}

bool Placement::pass_over_takers(IfCold if_cold) {
  if (directives_.cancel) return true;
  bool complete = true;
  const auto has_taken = [&](const Target& target) {
    const Known known = is_remembered(broker_, publish_id_in(*target.holder), if_cold);
    complete &= known != Known::later;
    if (known != Known::yes) return false;
    // It must not replace what it stored itself.
    std::erase(keyed_exchanges_, target.holder);
    std::erase(shards_, target.holder);
    // The first copy may still be on its way to the disk.
    taken_before_ = durable_ = true;
    return true;
  };
  targets_.erase(std::remove_if(targets_.begin(), targets_.end(), has_taken), targets_.end());
  return complete;
}

bool Placement::remember_takers() {
  bool any = false;
  for (const Target& target : targets_) {
    if (target.admission != Admission::store) continue;
    remember_publish_id(target.holder->vhost(), publish_id_in(*target.holder));
    any = true;
  }
  return any;
}

bool Placement::plan_replacing(Holder& holder, IfCold if_cold) {
  const auto [row, deferred] = holder.scheduled().find(*directives_.schedule_key, if_cold);
  if (row) replaced_.emplace_back(&holder, *row);
  return !deferred;
}

bool Placement::is_turned_away_by(const Queue& queue) const {
  // A stream with a limit is always full, so it would never take a message from another broker.
  if (directives_.moving && queue.stream() != nullptr) return false;
  return (if_full_ == IfFull::stay || queue.settings().overflow != Overflow::drop_head) &&
         !queue.has_room_for(*message_);
}

bool Placement::plan_queue(Target& target, IfCold if_cold) {
  auto& queue = static_cast<Queue&>(*target.holder);
  if (directives_.cancel) return plan_replacing(queue, if_cold);
  target.durable = queue.keeps(properties_);
  if (queue.settings().dedupes() && origin_ <= Origin::release) {
    if (const auto key = dedupe_key(queue, properties_)) {
      deduped_in_ = &queue;
      const Known known =
          directives_.moving ? Known::no : is_duplicate(queue, *key, properties_, if_cold);
      if (known == Known::yes) target.admission = Admission::duplicate;
      if (known != Known::no) return known == Known::yes;
      target.keyed = true;
      target.key = *key;
    }
  }
  if (origin_ == Origin::dead_letter && would_cycle(properties_, queue.name())) {
    target.admission = Admission::cycle;
  } else if (!scheduled_ && is_turned_away_by(queue)) {
    target.admission = Admission::full;
  } else if (directives_.schedule_key && directives_.due) {
    return plan_replacing(queue, if_cold);
  }
  return true;
}

bool Placement::plan_recurring(IfCold if_cold) {
  bool complete = true;
  for (Target& target : targets_) {
    Holder& holder = *target.holder;
    broker_.meter().add(3 * kNextRunWork);
    target.durable = holder.kind() == Kind::queue ? static_cast<Queue&>(holder).keeps(properties_)
                                                  : holder.stored();
    target.next_run = *directives_.first_run;
    complete &= plan_replacing(holder, if_cold);
    if (replaced_.empty() || replaced_.back().second.list != holder.list_id(Area::recurring))
      continue;
    const auto listed = read_head(broker_.store(), replaced_.back().second, if_cold);
    complete &= listed.has_value();
    if (!listed) continue;
    target.next_run = next_run_if_same(*listed, *properties_.headers).value_or(target.next_run);
  }
  return plan_shards(if_cold) && complete;
}

bool Placement::plan(IfCold if_cold) {
  if (directives_.first_run) return plan_recurring(if_cold);
  bool complete = true;
  for (Target& target : targets_) {
    if (target.holder->kind() == Kind::queue) {
      complete &= plan_queue(target, if_cold);
    } else {
      target.durable = target.holder->stored();
    }
  }
  for (Exchange* exchange : keyed_exchanges_) complete &= plan_replacing(*exchange, if_cold);
  if (!shards_.empty()) complete &= plan_shards(if_cold);
  return complete;
}

Message Placement::form_for(Kind kind, bool scheduled, std::string& edited) const {
  Message form = *message_;
  if (kind == Kind::exchange) {
    form.properties = edited = Directives::properties_for_exchange(properties_, exchange_delay_);
  } else if (directives_.edits_for_queue()) {
    form.properties = edited = directives_.properties_for_queue(properties_, scheduled);
    if (directives_.bcc) form.notes.hidden_keys = directives_.bcc->raw();
  }
  return form;
}

void Placement::store(Kind kind, bool durable) {
  const auto chosen = [=](const Target& target) {
    return target.admission == Admission::store && target.durable == durable &&
           target.holder->kind() == kind;
  };
  boost::container::small_vector<store::Copy, 16> copies;
  for (const Target& target : targets_) {
    if (!chosen(target)) continue;
    target.holder->note_activity();
    store::Copy& copy = copies.emplace_back();
    if (kind == Kind::queue && !scheduled_) {
      copy = static_cast<Queue&>(*target.holder).ready_copy(properties_, broker_.now());
    } else {
      copy.list = &target.holder->scheduled().list();
      copy.rank = ticks(kind == Kind::queue ? *directives_.due : broker_.now() + exchange_delay_);
    }
  }
  std::string edited;
  std::optional<Message> rewritten;
  if (kind == Kind::exchange || directives_.edits_for_queue()) {
    rewritten = form_for(kind, scheduled_, edited);
  }
  const Message& form = rewritten ? *rewritten : *message_;
  Row row = form.add_to(broker_.store(), {copies.data(), copies.size()}, durable);
  const store::Copy* copy = copies.data();
  for (const Target& target : targets_) {
    if (!chosen(target)) continue;
    row.list = copy->list->id();
    row.rank = copy->rank;
    row.stamp = (copy++)->stamp;
    on_stored(target, row, form);
    ++row.id;
  }
}

/// Each copy has a head of its own, since their next runs may differ.
void Placement::store_recurring() {
  std::string edited;
  Message form = form_for(Kind::queue, true, edited);
  std::array<store::Offset, 2> bodies{};  // Transient, then durable.
  for (const Target& target : targets_) {
    Holder& holder = *target.holder;
    store::Offset& body = bodies[target.durable ? 1 : 0];
    form.body.stored = body;
    const Row row = list_recurring(holder, form, target.next_run, target.durable);
    body = row.body;
    durable_ |= target.durable;
    holder.trace(holder.trace_key(properties_), {Event::published});
    holder.scheduled().on_added(row, properties_);
  }
}

void Placement::on_stored(const Target& target, const Row& row, const Message& form) {
  Holder& holder = *target.holder;
  const Settings& settings = holder.settings();
  holder.count_arrival();
  holder.trace(holder.trace_key(properties_), {Event::published});
  if (holder.kind() == Kind::exchange) return holder.scheduled().on_added(row, properties_);

  auto& queue = static_cast<Queue&>(holder);
  if (!scheduled_) {
    // A group's key must be the one that is found when the stored message is read again.
    &form == message_ || queue.groups() == nullptr ? queue.on_ready(row, form, properties_)
                                                   : queue.on_ready(row, form, form.parsed());
  } else {
    queue.scheduled().on_added(row, properties_);
    if (settings.dedupes_by_presence()) mark_present(queue, properties_, row);
  }
  if (target.keyed && !settings.dedupes_by_presence()) {
    remember(queue, target.key);
  }
}

void Placement::turn_away(Target& target) {
  auto& queue = static_cast<Queue&>(*target.holder);
  const Settings& settings = queue.settings();
  if (target.admission == Admission::duplicate) {
    ++duplicates_;
    queue.count(&Counters::duplicates);
    queue.trace(queue.trace_key(properties_), {Event::duplicate});
    // A link would send it again until the original has left.
    nacked_ |= settings.dedupes_by_presence() &&
               !(directives_.publish_id && is_link_id(*directives_.publish_id));
    // The original may still be on its way to the disk.
    durable_ |= queue.stored();
    return;
  }
  refused_ = true;
  if (target.admission == Admission::full && settings.overflow == Overflow::reject_publish_dlx &&
      settings.dead_letter_exchange && origin_ != Origin::moved && if_full_ != IfFull::stay &&
      !aimed_) {
    std::string edited;
    const auto pass_on = [&] {
      dead_letter(queue, form_for(Kind::queue, false, edited), Reason::maxlen, target.durable);
    };
    if (vhost_.route_search().overflow(pass_on)) target.admission = Admission::passed_on;
  }
}

bool Placement::pass_through(Target& target) {
  if (target.durable || origin_ != Origin::publish || target.holder->kind() != Kind::queue ||
      directives_.edits_for_queue() || properties_.expiration ||
      !static_cast<Queue*>(target.holder)->dispatcher().pass_through(*message_)) {
    return false;
  }
  target.admission = Admission::delivered;
  target.holder->count_arrival();
  return true;
}

void Placement::commit() {
  for (const auto& [holder, row] : replaced_) {
    holder->scheduled().cancel(row);
    durable_ |= row.durable();
  }
  if (directives_.cancel) {
    // That nothing was found may rest on a release that is not on the disk yet.
    durable_ = true;
    return;
  }
  if (directives_.first_run) return store_recurring();
  unsigned forms = 0;
  bool all_stored = true;
  for (Target& target : targets_) {
    all_stored &= target.admission == Admission::store;
    if (target.admission != Admission::store || pass_through(target)) continue;
    forms |= (target.holder->kind() == Kind::queue ? 1U : 4U) << (target.durable ? 1U : 0U);
    durable_ |= target.durable;
  }
  for (unsigned form = 0; (forms >> form) != 0; ++form) {
    if ((forms >> form & 1U) != 0) store(form < 2 ? Kind::queue : Kind::exchange, form % 2 == 1);
  }
  for (Consumer* consumer : reply_consumers_) {
    std::string edited;
    if (consumer->has_room()) consumer->deliver({}, form_for(Kind::queue, false, edited), false);
  }
  if (all_stored) return;
  for (Target& target : targets_) {
    const bool is_taken =
        target.admission == Admission::store || target.admission == Admission::delivered;
    if (!is_taken) turn_away(target);
  }
}

void Placement::drop_as_duplicate() {
  ++broker_.statistics().totals.duplicates;
  ++broker_.statistics().resends;
  for (const Target& target : targets_) {
    target.holder->trace(target.holder->trace_key(properties_), {Event::duplicate});
  }
}

bool Placement::load_body_to_copy(Message& loaded, std::string& storage) {
  const store::Body& body = message_->body;
  const auto shares = [&body](const Target& target) { return body.is_shared(target.durable); };
  if (body.bytes.size() == body.size ||
      (reply_consumers_.empty() && std::ranges::all_of(targets_, shares))) {
    return true;
  }
  loaded = *message_;
  message_ = &loaded;
  return load_body(broker_.store(), loaded, storage);
}

bool Placement::fits_everywhere() {
  if_full_ = IfFull::stay;
  (void)plan(IfCold::wait);
  return std::ranges::count(targets_, Admission::full, &Target::admission) == 0;
}

Move Placement::move(IfFull if_full) {
  if_full_ = if_full;
  (void)plan(IfCold::wait);
  Message loaded;
  std::string body;
  if (!load_body_to_copy(loaded, body)) return {.failure = Reason::damaged};
  commit();
  Move move{replied_, gone_.empty() ? Reason::none : Reason::refused};
  for (const Target& target : targets_) {
    if (target.admission != Admission::full && target.admission != Admission::cycle) {
      move.reached_any = true;
      continue;
    }
    gone_.add(target.holder->name());
    move.met_full_queue |= target.admission == Admission::full;
    if (move.failure != Reason::refused) {
      move.failure = target.admission == Admission::full ? Reason::refused : Reason::cycle;
    }
  }
  if (!routed() && gone_.empty()) move.failure = Reason::unroutable;
  move.missed = gone_.release();
  return move;
}

}  // namespace waybill::broker
