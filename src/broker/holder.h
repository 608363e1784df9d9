#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "broker/history/activity.h"
#include "broker/history/trace.h"
#include "broker/keys.h"
#include "broker/message.h"
#include "broker/policy.h"
#include "broker/settings.h"
#include "store/store.h"

namespace waybill::broker {

struct Binding;

/// What came of a move that nobody is waiting on.
struct Move {
  bool reached_any = false;
  Reason failure = Reason::none;  ///< Why it has to be parked, if it has.
  std::string missed;             ///< An array of the queues that it was meant for and is not in.
  bool met_full_queue = false;
};

/// The lists of one holder. Stored on disk by number; a queue's lanes follow `ready`.
enum class Area : std::uint16_t { scheduled = 0, parked = 1, expiries = 2, ready = 3 };

constexpr Area area_of(store::ListId list) { return Area(raw(list) & 0xFFFFU); }
constexpr ObjectId owner_of(store::ListId list) { return raw(list) >> 16U; }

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

/// The next thing that time will do to a holder.
struct Due {
  enum class What : std::uint8_t {
    nothing,
    unknown,
    release,
    discard,
    expiry,
    expiry_entry,
    disuse
  };

  What what = What::nothing;     ///< `unknown` while a list is being read from the disk.
  Place at = store::kLastPlace;  ///< Its rank is the time.
  store::List* list = nullptr;
  Row row;

  /// Looks at the front of `from`, whose rows are due at `time_of(row)`.
  template <typename TimeOf>
  void consider(What kind, store::List& from, const TimeOf& time_of) {
    const Row* front = from.front();
    if (front == nullptr) {
      if (!from.exhausted()) *this = {What::unknown, {}};
    } else if (const Place place{time_of(*front), front->id}; place < at) {
      *this = {kind, place, &from, *front};
    }
  }
};

/// What queues and exchanges share: a name, settings, and messages that are scheduled or parked.
class Holder {
 public:
  Holder(Vhost& vhost, Kind kind, ObjectId id, Declaration declaration);
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  virtual ~Holder() = default;

  [[nodiscard]] Broker& broker() const { return broker_; }
  [[nodiscard]] Vhost& vhost() const { return vhost_; }
  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] ObjectId id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return declaration_.name; }
  [[nodiscard]] const Declaration& declaration() const { return declaration_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Policy* policy() const { return policy_; }
  [[nodiscard]] const Counters& counters() const { return counters_; }

  /// "queue 'a' in vhost '/'"
  [[nodiscard]] std::string label() const;

  /// Whether it outlives a restart.
  [[nodiscard]] bool stored() const {
    return declaration_.durable && declaration_.exclusive_to == 0;
  }

  /// A deleted holder stays in memory to the end of the turn, and while deliveries name it.
  [[nodiscard]] bool deleted() const { return deleted_; }
  [[nodiscard]] virtual bool in_use_elsewhere() const { return false; }

  /// The bindings that lead here.
  [[nodiscard]] const std::set<const Binding*>& inbound() const { return inbound_; }

  [[nodiscard]] store::Tally scheduled() const {
    return scheduled_ ? scheduled_->waiting() : store::Tally{};
  }
  [[nodiscard]] store::Tally parked() const {
    return parked_ ? parked_->waiting() : store::Tally{};
  }

  [[nodiscard]] store::ListId list_id(Area area) const {
    return store::ListId{(id_ << 16U) | static_cast<std::uint16_t>(area)};
  }
  [[nodiscard]] store::List& scheduled_list() { return open(scheduled_, Area::scheduled); }
  [[nodiscard]] store::List& parked_list() { return open(parked_, Area::parked); }

  /// Empty if the read was deferred. Valid until the next read.
  [[nodiscard]] std::optional<Message> read(const Row& row, IfCold if_cold) const {
    const auto content = store_.content(row, if_cold);
    if (content.empty()) return std::nullopt;
    return Message::decode(content, row.body_bytes);
  }

  /// The same for the front of a list, whose next rows are then fetched too.
  [[nodiscard]] std::optional<Message> read_front(const store::List& list, const Row& row) const {
    auto message = read(row, IfCold::defer);
    if (!message) store_.read_ahead(list.window());
    return message;
  }

  /// The store's count, which is kept while a message is requeued in place, or else its own.
  [[nodiscard]] Tries tries_of(const Row& row, const Message& message) const {
    const auto later = store_.attempts(row.id);
    return later ? std::bit_cast<Tries>(*later) : message.notes.tries;
  }

  /// Takes note of a message that has been added to the scheduled list.
  void on_scheduled(const Row& row, const amqp::Properties& properties);
  void add_schedule_key(const Row& row, const amqp::Properties& properties);

  [[nodiscard]] store::KeyLookup find_scheduled(const amqp::Value& schedule_key,
                                                IfCold if_cold) const;
  void cancel_scheduled(const Row& row);

  /// Returns false if nothing is scheduled under that key.
  bool cancel(std::string_view schedule_key);

  void park(Message message, Reason reason, std::string_view targets, bool durable);

  /// Tries a parked message's move again. What does not fit stays parked.
  [[nodiscard]] virtual Skip replay(const Row& row, const Message& message) = 0;

  virtual void discard_parked(const Row& row, const Message& message);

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

  /// For rates: call it before the ready or unacknowledged messages change.
  void note_activity() {
    if (active_in_ == activity_.second()) return;
    active_in_ = activity_.second();
    activity_.note(*this);
  }

  /// Adds one to a counter here and to the broker's.
  void count(std::uint64_t Counters::* counter) {
    note_activity();
    ++(counters_.*counter);
    ++(totals_.*counter);
  }

  /// The broker counts publishes, and each holder what it stores.
  void count_arrival() { ++counters_.published; }

  [[nodiscard]] virtual Due next_due();

  /// Does what `next_due` has just returned. False if a read was deferred.
  [[nodiscard]] virtual bool fire(const Due& due);

  /// For the timers: no later than this, `next_due` has to be asked again.
  Place wake = store::kLastPlace;

  /// For routing: the last route that came by here.
  std::uint64_t route_mark = 0;

 protected:
  /// Gives a scheduled message, which is due, its next place. The caller removes it.
  virtual void release(const Row& row, const Message& message) = 0;

  virtual void on_settings_changed();
  virtual void on_deleted();

  /// Called when a scheduled or parked message has left.
  virtual void on_let_go() {}

  /// Adds one copy to `list`, and returns its row.
  Row add(store::Copy copy, const Message& message, bool durable);
  void remove_parked(const Row& row);

  /// Keeps the message parked for the targets that `move` has missed, if any.
  Skip end_replay(const Row& row, const Message& message, const Move& move);

  store::List& open(store::List*& list, Area area) {
    if (list == nullptr) list = &store_.list(list_id(area));
    return *list;
  }

  Broker& broker_;
  store::Store& store_;
  Settings settings_;
  store::List* scheduled_;
  store::List* parked_;

 private:
  friend class Vhost;

  void set_policy(const Policy* policy, Settings settings);

  Vhost& vhost_;
  Kind kind_;
  bool deleted_ = false;
  ObjectId id_;
  Declaration declaration_;
  const Policy* policy_ = nullptr;
  std::set<const Binding*> inbound_;
  Counters counters_;
  Counters& totals_;
  Activity& activity_;
  Activity::Second active_in_ = -1;
};

}  // namespace waybill::broker
