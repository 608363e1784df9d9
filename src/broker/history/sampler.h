#pragma once

#include <boost/intrusive/list.hpp>
#include <chrono>
#include <cstdint>
#include <optional>

#include "broker/history/archive.h"

namespace waybill::broker {

/// Records how every queue and exchange changes, for rates and a history that do not depend on who
/// asks or when.
///
/// A holder tells it before its first change in each second. Once that second is over, a task
/// records the difference. So an idle holder costs no time, and nothing has to wake the broker.
class Sampler final : public Task {
 public:
  /// What it keeps of one holder, from that one's first message on.
  class Record : public boost::intrusive::list_base_hook<
                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    Record(const Holder& holder, Archive& archive) : holder_(holder), entry_(archive) {}

   private:
    friend class Sampler;

    /// How the holder has changed since `advance` was last called.
    [[nodiscard]] Reading change() const;
    void advance(const Reading& change);

    const Holder& holder_;
    std::optional<Second> open_;  ///< The second whose change is not recorded yet.
    /// The low bits are enough for a difference, and halve the memory.
    std::array<std::uint32_t, kFigures> recorded_{};
    Archive::Entry entry_;
  };

  /// The sum over one vhost's queues.
  class Sum {
   public:
    explicit Sum(Archive& archive) : entry_(archive) {}

   private:
    friend class Sampler;

    Reading latest_;
    Archive::Entry entry_;
  };

  /// `totals` are the broker's.
  Sampler(const Counters& totals, Scheduler& scheduler, WorkMeter& meter, WallTime started_at,
          std::uint64_t bytes_max);

  /// Call it at the start of each turn.
  void set_time(Duration uptime);
  [[nodiscard]] Second second() const { return second_; }

  /// The messages that a new holder has are from before the start, and so are no change.
  void on_added(Holder& holder);
  /// Call it before the holder's first change in this second.
  void on_changing(Holder& holder);
  /// Call it while the holder still has its messages.
  void on_deleted(Holder& holder);

  /// What trends cover.
  [[nodiscard]] std::chrono::duration<double> span() const { return span_; }
  [[nodiscard]] Reading trend_of(const Holder& holder) const;
  /// Of the broker's counters, without lengths.
  [[nodiscard]] Reading trend_of_totals() const;

  /// Histories reach back to the start of this second.
  [[nodiscard]] Second first_second() const;
  [[nodiscard]] History history_of(const Holder& holder) const;
  /// The two below have every change before this second.
  [[nodiscard]] Second summed_until() const { return summed_until_; }
  /// It includes the queues that have been deleted.
  [[nodiscard]] History history_of(const Vhost& vhost);
  /// The broker's counters, and the lengths of all queues.
  [[nodiscard]] History history_of_totals();

  [[nodiscard]] std::uint64_t bytes() const { return archive_.bytes(); }

  [[nodiscard]] Progress run() override;

 private:
  using Records = boost::intrusive::list<Record, boost::intrusive::constant_time_size<false>>;

  /// Changes of one vhost in one second, which are cheaper to add up before they are recorded.
  struct Pending {
    Sum* sum = nullptr;
    Second second = 0;
    Reading change;
  };

  Record& record_of(Holder& holder);
  Sum& sum_of(Vhost& vhost);
  void close(Record& record);
  void add_to_sums(const Holder& holder, Second second, const Reading& change);
  void flush_pending();
  void add_to_totals(Second second, const Reading& change);
  /// False if there is nothing to record.
  bool begin_round();

  const Counters& counters_;
  Scheduler& scheduler_;
  WorkMeter& meter_;
  WallTime started_at_;
  Second second_;
  Duration span_ = std::chrono::seconds(kRateSeconds);
  Archive archive_;
  Records due_;   ///< Those that were open when this round began.
  Records open_;  ///< The others that are open.
  Second round_ = second_;
  Second summed_until_ = second_;
  Pending pending_;
  History totals_;
};

}  // namespace waybill::broker
