#include "broker/handover/intake.h"

#include <algorithm>

#include "broker/broker.h"
#include "broker/queues/redelivery.h"
#include "broker/routing/directives.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {
namespace {

/// The annotation of a message with a schedule key that has come from another broker.
constexpr std::string_view kCarriedAnnotation = "carried";

class Intake {
 public:
  Intake(Holder& holder, const Parcel& parcel)
      : holder_(holder),
        queue_(holder.kind() == Kind::queue ? &static_cast<Queue&>(holder) : nullptr),
        parcel_(parcel),
        message_(parcel.message) {
    if (has_ttl_running()) keep_deadline();
    properties_ = message_.parsed();
    if (properties_.expiration) message_.flags |= Message::kExpires;
    durable_ = queue_ != nullptr ? queue_->keeps(properties_) : holder.stored();
  }

  [[nodiscard]] bool fits() const {
    return parcel_.state != State::ready || holder_.settings().stream ||
           queue_->has_room_for(message_);
  }

  /// False if a look-up was deferred.
  [[nodiscard]] bool plan(IfCold if_cold) {
    const auto key = find_header(properties_, header::kScheduleKey);
    if (!key || !is_scheduled(parcel_.state)) return true;
    annotations_.add(kCarriedAnnotation, true);
    message_.notes.annotations = annotations_.view().raw();
    const auto [row, deferred] = holder_.scheduled().find(*key, if_cold);
    if (!row) return !deferred;
    const auto listed = read_head(holder_.store(), *row, if_cold);
    if (!listed) return false;
    replaced_ = row;
    gives_way_ =
        !listed->damaged && !amqp::Table(listed->notes.annotations).find(kCarriedAnnotation);
    return true;
  }

  void commit() {
    if (gives_way_) return;
    if (replaced_) holder_.scheduled().cancel(*replaced_);
    holder_.note_activity();
    holder_.count_arrival();
    holder_.trace(holder_.trace_key(properties_), {Event::published});
    // A group's returned messages go out in the order of these ids, which is that of their arrival.
    if (parcel_.was_out && parcel_.state != State::recurring) {
      message_.notes.first_id = holder_.store().next_id();
    }
    store();
    if (queue_ != nullptr && !parcel_.deduped) learn_dedupe_key();
  }

 private:
  [[nodiscard]] bool has_ttl_running() const {
    return parcel_.state == State::ready || parcel_.state == State::retrying;
  }

  /// Where this queue's TTL would let it live longer than the source's, it gets one of its own.
  void keep_deadline() {
    amqp::Properties properties = message_.parsed();
    const Duration own =
        parse_expiration(properties.expiration.value_or("")).value_or(Duration::max());
    if (!parcel_.ttl ||
        *parcel_.ttl >= std::min(own, holder_.settings().message_ttl.value_or(own))) {
      return;
    }
    const std::string expiration =
        std::to_string(ceil<std::chrono::milliseconds>(*parcel_.ttl).count());
    properties.expiration = expiration;
    message_.properties = edited_ = encode_properties(properties);
  }

  void store() {
    if (parcel_.state == State::ready) return queue_->make_ready(message_, parcel_.since, durable_);
    if (parcel_.state == State::parked) {
      return holder_.parked().add(message_, message_.parked_for, message_.notes.targets, durable_,
                                  parcel_.since);
    }
    if (parcel_.state == State::retrying) {
      const Row ready{.stamp = ticks(parcel_.since)};
      const WallTime deadline =
          std::min(own_deadline(ready, properties_), queue_->expiry().queue_deadline(ready));
      return schedule_retry(*queue_, message_, parcel_.since, deadline, durable_);
    }
    ScheduledMessages& scheduled = holder_.scheduled();
    // Runs that it has missed on its way become one.
    const store::Copy copy =
        parcel_.state == State::recurring
            ? store::Copy{&scheduled.recurring_list(),
                          std::max(message_.notes.retry_at, ticks(holder_.broker().now()))}
            : store::Copy{&scheduled.list(), ticks(parcel_.due)};
    const Row row = message_.add_to(holder_.store(), {&copy, 1}, durable_);
    scheduled.on_added(row, properties_);
    if (queue_ != nullptr && !recurs(row) && holder_.settings().dedupes_by_presence()) {
      mark_present(*queue_, properties_, row);
    }
  }

  void learn_dedupe_key() {
    if (parcel_.state == State::parked || parcel_.state == State::recurring) return;
    const auto key = dedupe_key(*queue_, properties_);
    if (key && !holder_.settings().dedupes_by_presence()) remember(*queue_, *key);
  }

  Holder& holder_;
  Queue* queue_;  ///< Null for an exchange.
  const Parcel& parcel_;
  Message message_;
  amqp::Properties properties_;
  std::string edited_;
  amqp::TableBuilder annotations_;
  std::optional<Row> replaced_;
  bool gives_way_ = false;
  bool durable_ = false;
};

}  // namespace

Result<Published> take_in(Holder& holder, const Parcel& parcel, Commit commit) {
  if (holder.id() == parcel.holder) {
    return fail(Fault::invalid, "invalid handover: {} is where the message comes from",
                holder.label());
  }
  if (holder.kind() == Kind::exchange && !static_cast<Exchange&>(holder).delayed()) {
    return fail(Fault::invalid, "invalid handover: {} is not a delayed exchange", holder.label());
  }
  Broker& broker = holder.broker();
  broker.meter().add(cost::kMove + parcel.message.properties.size());
  const IfCold if_cold = commit == Commit::always ? IfCold::wait : IfCold::defer;
  std::optional<KeyHash> publish_id;
  if (parcel.publish_id) {
    publish_id = hash_key(holder.id(), KeySpace::publish_ids, *parcel.publish_id);
    const Known known = is_remembered(broker, *publish_id, if_cold);
    if (known != Known::no) return Published{.deferred = known == Known::later, .durable = true};
  }
  Intake intake(holder, parcel);
  if (!intake.plan(if_cold)) return Published{.deferred = true};
  if (!intake.fits()) return Published{.nacked = true, .refused = true};
  if (commit == Commit::never) return Published{};
  intake.commit();
  ++broker.statistics().totals.published;
  if (publish_id) remember_publish_id(holder.vhost(), *publish_id);
  broker.scheduler().run_urgent();
  return Published{.durable = true};
}

}  // namespace waybill::broker
