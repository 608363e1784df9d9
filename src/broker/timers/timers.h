#pragma once

#include <set>

#include "broker/holder.h"
#include "broker/scheduler.h"

namespace waybill::broker {

/// Fires a vhost's delays, retry waits and expiries in due order. It keeps one entry for each
/// holder, however many messages that has.
///
/// A burst is worked off in slices, and does not hold back holders that have few timers. What fell
/// due while the broker was down is the exception: that keeps strictly to due order.
class Timers final : public Task {
 public:
  Timers(Broker& broker, ObjectId vhost) : Task(Stage::timers, vhost), broker_(broker) {}

  void wake_by(Holder& holder, Place at) {
    if (at < holder.wake_) set(holder, at);
  }
  void ask_again(Holder& holder) { set(holder, {}); }
  void forget(Holder& holder) { set(holder, store::kLastPlace); }
  /// For a vhost that is deleted: nothing fires any more.
  void stop();

  /// Whether timers that fell due while the broker was down are still being fired.
  [[nodiscard]] bool catching_up() const;

  [[nodiscard]] Progress run() override;

 private:
  struct Entry {
    Place at;
    ObjectId id{};
    Holder* holder = nullptr;

    bool operator<(const Entry& other) const {
      return std::tie(at, id) < std::tie(other.at, other.id);
    }
  };

  [[gnu::noinline]] void set(Holder& holder, Place at);
  void serve_occasional(Place now);
  [[nodiscard]] Progress serve_in_order(Place now);
  /// Fires what is due up to `until`. It is `done` if none of that is left.
  [[nodiscard]] Progress serve(Holder& holder, Place until, std::size_t fires_max);
  void note_fired(Holder& holder, const Due& due);

  Broker& broker_;
  std::set<Entry> entries_;
  Entry resume_after_;  ///< Those up to here have been found waiting.
  std::uint64_t jobs_before_walk_ = 0;
  std::uint64_t fired_ = 0;
  bool behind_ = false;  ///< More is due than a slice could fire.
  bool running_ = false;
  bool stopped_ = false;
};

}  // namespace waybill::broker
