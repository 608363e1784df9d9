#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>

#include "broker/history/timeline.h"
#include "broker/scheduler.h"

namespace waybill::broker {

/// Keeps many timelines within one budget of memory.
///
/// None may be longer than an allowance. That falls while they are too large together, so the
/// longest get coarser first, and rises again once there is room.
class Archive final : public Task {
 public:
  /// What a timeline needs at its finest, with room to spare.
  static constexpr std::size_t kAllowanceMax = 16U << 10U;
  /// What is counted for an entry beside its timeline: about the object that has it.
  static constexpr std::size_t kEntryBytes = 176;

  /// A timeline that counts against the budget for as long as it lives.
  class Entry : public boost::intrusive::list_base_hook<
                    boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    explicit Entry(Archive& archive);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { archive_.bytes_ -= kEntryBytes + timeline_.bytes(); }

    [[nodiscard]] const Timeline& timeline() const { return timeline_; }
    /// It never thins, so call `make_room` between changes.
    void add(Second second, const Reading& change);
    void make_room();

   private:
    friend class Archive;

    void thin(std::size_t bytes_max);

    Archive& archive_;
    Timeline timeline_;
  };

  Archive(Scheduler& scheduler, WorkMeter& meter, std::uint64_t bytes_max)
      : Task(Stage::background, {}), scheduler_(scheduler), meter_(meter), bytes_max_(bytes_max) {}

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  void set_time(Second now);
  /// Sweeps: thins the entries that are past the allowance, and empties those that are outdated.
  [[nodiscard]] Progress run() override;

 private:
  using Entries = boost::intrusive::list<Entry, boost::intrusive::constant_time_size<false>>;

  /// The last eighth is for the entries that are made while a sweep makes room.
  [[nodiscard]] bool is_crowded() const { return bytes_ > bytes_max_ / 8 * 7; }
  /// False if none is needed.
  bool begin_sweep();

  Scheduler& scheduler_;
  WorkMeter& meter_;
  std::uint64_t bytes_max_;
  std::uint64_t bytes_ = 0;
  std::size_t allowance_ = kAllowanceMax;
  Second now_ = 0;
  Second swept_at_ = 0;
  Entries swept_;
  Entries unswept_;
};

}  // namespace waybill::broker
