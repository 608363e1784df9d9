#pragma once

#include <boost/intrusive/set.hpp>
#include <functional>
#include <optional>
#include <utility>

#include "base/work.h"

namespace waybill::session {

/// Calls that wait for a value to be reached, such as a time or an offset of the log. Only those
/// that are due are ever looked at, and nothing is allocated.
template <typename Key>
class Agenda {
 public:
  /// Destroying it takes it off the agenda. Its call must not destroy it.
  class Entry : public boost::intrusive::set_base_hook<
                    boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    explicit Entry(std::function<void()> call) : call_(std::move(call)) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() = default;

    bool operator<(const Entry& other) const { return at_ < other.at_; }

   private:
    friend class Agenda;

    std::function<void()> call_;
    Key at_{};
  };

  /// Calls it once: at `at`, or at an earlier value that was asked for and has not come.
  void call_by(Entry& entry, Key at) {
    if (entry.is_linked() && entry.at_ <= at) return;
    entry.unlink();
    entry.at_ = at;
    entries_.insert(entries_.end(), entry);
  }

  [[nodiscard]] std::optional<Key> next() const {
    return entries_.empty() ? std::nullopt : std::optional(entries_.begin()->at_);
  }
  [[nodiscard]] bool is_due(Key reached) const {
    return !entries_.empty() && entries_.begin()->at_ <= reached;
  }

  /// Makes the calls that are due, the earliest first, until the meter's slice is used.
  void call_due(Key reached, WorkMeter& meter) {
    while (is_due(reached)) {
      Entry& entry = *entries_.begin();
      entry.unlink();
      meter.add(cost::kLookUp);
      entry.call_();
      if (meter.slice_is_used()) return;
    }
  }

 private:
  boost::intrusive::multiset<Entry, boost::intrusive::constant_time_size<false>> entries_;
};

}  // namespace waybill::session
