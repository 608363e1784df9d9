#pragma once

#include <boost/intrusive/set.hpp>
#include <memory>
#include <set>
#include <string>

#include "broker/history/sampler.h"
#include "broker/history/statistics.h"
#include "broker/history/trace.h"
#include "broker/queues/parked_messages.h"
#include "broker/settings.h"
#include "broker/timers/scheduled_messages.h"

namespace waybill::broker {

struct Binding;
struct Policy;

/// The lists of one holder. Stored on disk by number; a queue's lanes follow `ready`.
enum class Area : std::uint16_t {
  scheduled = 0,
  parked = 1,
  expiries = 2,
  ready = 3,
  errors = 300,
  recurring = 310,
  arrivals = 320,
  // These belong to a queue's grouping, which has an id of its own.
  round = 301,
  resting = 302,
  groups = store::kHashedListBit,
};

constexpr bool is_lane(Area area) { return area >= Area::ready && area < Area::errors; }
constexpr store::ListId list_of(ObjectId owner, Area area) {
  return store::ListId{(raw(owner) << 16U) | static_cast<std::uint16_t>(area)};
}
constexpr Area area_of(store::ListId list) { return Area(raw(list) & 0xFFFFU); }
constexpr bool recurs(const Row& row) { return area_of(row.list) == Area::recurring; }
constexpr ObjectId owner_of(store::ListId list) { return ObjectId{raw(list) >> 16U}; }

/// What a client says of a queue or an exchange when it declares one.
struct Declaration {
  std::string name;
  std::string type;  ///< Of an exchange.
  bool durable = false;
  bool auto_delete = false;
  bool internal = false;
  std::uint64_t exclusive_to = 0;  ///< The id of the connection that owns the queue, if any.
  std::string arguments;           ///< A field table.

  [[nodiscard]] amqp::Table table() const { return amqp::Table(arguments); }
};

/// What queues and exchanges share: a name, settings, and messages that are scheduled or parked.
class Holder : public boost::intrusive::set_base_hook<
                   boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  Holder(Vhost& vhost, Kind kind, ObjectId id, Declaration declaration);
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  virtual ~Holder() = default;

  [[nodiscard]] Broker& broker() const { return broker_; }
  [[nodiscard]] store::Store& store() const { return store_; }
  [[nodiscard]] Vhost& vhost() const { return vhost_; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] ObjectId id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return declaration_.name; }
  [[nodiscard]] const Declaration& declaration() const { return declaration_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Policy* policy(Tier tier = Tier::policy) const {
    return policies_[tier].get();
  }
  [[nodiscard]] const Counters& counters() const { return counters_; }
  /// "queue 'a' in vhost '/'"
  [[nodiscard]] std::string label() const;
  /// Whether it outlives a restart.
  [[nodiscard]] bool stored() const {
    return declaration_.durable && declaration_.exclusive_to == 0;
  }
  [[nodiscard]] store::Owner key_owner() const { return key_owner_; }
  /// The bindings that lead here. The source of one may be `deleted`.
  [[nodiscard]] const std::set<const Binding*>& inbound() const { return inbound_; }
  [[nodiscard]] store::ListId list_id(Area area) const { return list_of(id_, area); }

  /// A deleted holder stays in memory to the end of the turn, and while it is retained: by
  /// deliveries, or by consumers and bindings that are still to be removed.
  [[nodiscard]] bool deleted() const { return deleted_; }
  [[nodiscard]] bool is_retained() const { return retainers_ > 0; }
  void retain() { ++retainers_; }
  void let_go() {
    if (--retainers_ == 0 && deleted_) note_released();
  }

  [[nodiscard]] ScheduledMessages& scheduled() { return scheduled_; }
  [[nodiscard]] ParkedMessages& parked() { return parked_; }
  [[nodiscard]] const ScheduledMessages& scheduled() const { return scheduled_; }
  [[nodiscard]] const ParkedMessages& parked() const { return parked_; }
  /// Tries a parked message's move again. What does not fit stays parked.
  [[nodiscard]] virtual Skip replay(const Row& row, const Message& message) = 0;

  [[nodiscard]] TraceKey trace_key(const amqp::Properties& properties) const {
    return settings_.track && properties.message_id
               ? broker::trace_key(vhost_, *properties.message_id)
               : TraceKey{};
  }
  void trace(TraceKey key, const TraceEvent& event) const {
    if (key != TraceKey{} && settings_.track) record_event(*this, key, event);
  }
  void trace(const Message& message, const TraceEvent& event) const {
    if (settings_.track) trace(trace_key(message.parsed()), event);
  }

  /// False if none of its timers is due by then.
  [[nodiscard]] bool may_be_due(WallTime by) const { return wake_.rank <= ticks(by); }

  /// See `lend`.
  [[nodiscard]] WallTime lent_until() const { return lent_until_; }
  void set_lent_until(WallTime until) { lent_until_ = until; }

  /// For rates and history: call it before the ready or unacknowledged messages change.
  void note_activity() {
    if (active_in_ == sampler_.second()) return;
    active_in_ = sampler_.second();
    sampler_.on_changing(*this);
  }
  /// Adds one to a counter here and to the broker's.
  void count(std::uint64_t Counters::* counter) {
    note_activity();
    ++(counters_.*counter);
    ++(statistics_.totals.*counter);
  }
  /// The broker counts publishes, and each holder what it stores.
  void count_arrival() { ++counters_.published; }

 protected:
  [[nodiscard]] virtual Due next_due();
  /// Does what `next_due` has just returned. False if that has to wait.
  [[nodiscard]] virtual bool fire(const Due& due);
  /// Gives a scheduled message, which is due and has been removed, its next place.
  virtual void release(const Row& row, const Message& message) = 0;
  virtual void on_settings_changed();
  virtual void on_deleted();
  /// Called when a scheduled or parked message has left.
  virtual void on_let_go() {}
  /// Called for a message that has been parked.
  virtual void on_parked(const Row& /*row*/, const Message& /*message*/) {}
  /// Called for a scheduled or parked message that has been read and removed.
  virtual void on_removed(const Row& /*row*/, const Message& /*message*/) {}

 private:
  friend class Bindings;
  friend class ParkedMessages;
  friend class Policies;
  friend class RouteSearch;
  friend class Sampler;
  friend class ScheduledMessages;
  friend class Timers;
  friend class Vhost;

  [[gnu::noinline]] void note_released();

  Broker& broker_;
  store::Store& store_;
  Vhost& vhost_;
  Statistics& statistics_;
  Sampler& sampler_;
  Kind kind_;
  bool deleted_ = false;
  store::Owner key_owner_{};
  ObjectId id_;
  Settings settings_;
  Declaration declaration_;
  ByTier<std::shared_ptr<const Policy>> policies_;
  std::set<const Binding*> inbound_;
  ScheduledMessages scheduled_{*this};
  ParkedMessages parked_{*this};
  Counters counters_;
  std::uint64_t retainers_ = 0;
  Second active_in_ = -1;
  std::unique_ptr<Sampler::Record> history_;
  Place wake_ = store::kLastPlace;  ///< No later than this, timers have to ask for `next_due`.
  Duration fired_at_ = Duration::min();
  std::uint64_t last_route_ = 0;  ///< The last search that came by here.
  WallTime lent_until_;
};

struct NameOfHolder {
  using type = std::string_view;
  type operator()(const Holder& holder) const { return holder.name(); }
};
using HoldersByName = boost::intrusive::set<Holder, boost::intrusive::key_of_value<NameOfHolder>,
                                            boost::intrusive::constant_time_size<false>>;

}  // namespace waybill::broker
