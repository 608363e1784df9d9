#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/holder.h"
#include "broker/routing/directives.h"
#include "wire/amqp091/table_builder.h"

namespace waybill::broker {

/// Why a message is being placed.
enum class Origin : std::uint8_t {
  publish,
  release,      ///< It leaves a delayed exchange, which counts as a publish.
  dead_letter,  ///< Never a duplicate, and kept out of a cycle.
  /// Never a duplicate: it leaves a delayed exchange as a dead letter or replay, or it is a run of
  /// a recurring message.
  moved,
};

/// What a message does at a queue that has reached its length limit.
enum class IfFull : std::uint8_t {
  overflow,  ///< What the queue's `x-overflow` says.
  stay,      ///< It is not stored, and nothing is dropped or dead-lettered for it.
};

/// Puts one message in all the places that it is bound for. First it is routed, then each target
/// is asked, and only then does anything change, so a look-up that has to wait costs nothing.
class Placement {
 public:
  /// The arguments must outlive it.
  Placement(Vhost& vhost, const Message& message, const amqp::Properties& properties,
            const Directives& directives, Origin origin);

  /// Fails if a delayed exchange is reached with a bad `x-delay`.
  [[nodiscard]] Result<> route(Exchange& exchange);

  /// In place of routing.
  void aim_at(amqp::Array queue_names);
  void aim_at(Queue& queue);

  /// The first stream that it is bound for, or null.
  [[nodiscard]] Queue* find_stream() const;
  [[nodiscard]] std::size_t target_count() const { return targets_.size(); }

  /// For a publish that is sent again after a nack: leaves out the targets that took it then. False
  /// if a look-up was deferred.
  [[nodiscard, gnu::noinline]] bool pass_over_takers(IfCold if_cold);

  /// After a nack: gives each target that took the message its publish id. False if none did.
  [[nodiscard, gnu::noinline]] bool remember_takers();

  /// False if a look-up was deferred.
  [[nodiscard]] bool plan(IfCold if_cold);

  void commit();

  /// In place of both, for a publish that has been accepted before.
  [[gnu::noinline]] void drop_as_duplicate();

  /// Plans, waiting for the disk if need be, and tells whether no length limit is in the way.
  [[nodiscard]] bool fits_everywhere();

  /// Plans, waiting for the disk if need be, and commits. It is the last call.
  [[nodiscard]] Move move(IfFull if_full);

  /// For a cancel: whether anything was scheduled under its key.
  [[nodiscard]] bool routed() const {
    return directives_.cancel ? !replaced_.empty() : !targets_.empty() || replied_ || taken_before_;
  }
  [[nodiscard]] std::size_t targets() const { return targets_.size(); }
  [[nodiscard]] std::size_t duplicates() const { return duplicates_; }
  [[nodiscard]] bool nacked() const { return nacked_ || refused_; }
  [[nodiscard]] bool refused() const { return refused_; }

  [[nodiscard]] const Queue* deduped_in() const { return deduped_in_; }

  /// Whether a confirm has to wait for the disk.
  [[nodiscard]] bool durable() const { return durable_; }

 private:
  enum class Admission : std::uint8_t { store, duplicate, full, cycle, passed_on, delivered };

  struct Target {
    Holder* holder = nullptr;
    Admission admission = Admission::store;
    bool durable = false;
    bool keyed = false;
    KeyHash key;
    WallTime next_run;  ///< Of a recurring message.
  };

  [[nodiscard, gnu::noinline]] Result<> follow_bindings(Exchange& exchange);
  [[nodiscard]] bool has_more_keys() const {
    return directives_.cc || directives_.bcc || !message_->notes.hidden_keys.empty();
  }
  void match(Exchange& exchange, RouteSearch& search);
  void match_key(Exchange& exchange, std::string_view key, Matches& found);
  /// What is scheduled under its key may be behind any binding: it was hashed by something else, or
  /// before the bindings changed.
  [[gnu::noinline]] void note_shards(const Exchange& exchange, RouteSearch& search);
  [[nodiscard, gnu::noinline]] bool plan_shards(IfCold if_cold);
  [[nodiscard, gnu::noinline]] Result<bool> stops_at(Exchange& exchange);
  [[nodiscard]] KeyHash publish_id_in(const Holder& holder) const {
    return hash_key(holder.id(), KeySpace::publish_ids, *directives_.publish_id);
  }
  [[nodiscard]] bool is_turned_away_by(const Queue& queue) const;
  [[nodiscard]] bool plan_queue(Target& target, IfCold if_cold);
  [[nodiscard, gnu::noinline]] bool plan_replacing(Holder& holder, IfCold if_cold);
  [[nodiscard, gnu::noinline]] bool plan_recurring(IfCold if_cold);
  [[nodiscard, gnu::noinline]] Message form_for(Kind kind, bool scheduled,
                                                std::string& edited) const;
  /// False if the body is damaged.
  [[nodiscard]] bool load_body_to_copy(Message& loaded, std::string& storage);
  void store(Kind kind, bool durable);
  [[gnu::noinline]] void store_recurring();
  void on_stored(const Target& target, const Row& row, const Message& form);
  /// True if a consumer has got the message, which then need not be stored.
  [[nodiscard]] bool pass_through(Target& target);
  [[gnu::noinline]] void turn_away(Target& target);

  Vhost& vhost_;
  Broker& broker_;
  const Message* message_;
  const amqp::Properties& properties_;
  const Directives& directives_;
  Origin origin_;
  IfFull if_full_;
  bool scheduled_;  ///< In each queue.
  bool nacked_ = false;
  bool refused_ = false;
  bool durable_ = false;
  bool replied_ = false;
  bool aimed_ = false;
  bool taken_before_ = false;
  std::uint32_t duplicates_ = 0;
  Duration exchange_delay_{};
  const Queue* deduped_in_ = nullptr;
  boost::container::small_vector<Target, 16> targets_;
  std::vector<Exchange*> keyed_exchanges_;  ///< Delayed ones, where its schedule key counts.
  std::vector<Holder*> shards_;  ///< Where it counts too, though the message goes to only one.
  std::vector<std::pair<Holder*, Row>> replaced_;
  std::vector<Consumer*> reply_consumers_;
  amqp::ArrayBuilder gone_;
};

}  // namespace waybill::broker
