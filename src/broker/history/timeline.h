#pragma once

#include <cstdint>
#include <vector>

#include "base/work.h"
#include "broker/history/reading.h"

namespace waybill::broker {

/// Whole seconds since the epoch, by a clock that is right at the broker's start and is never set.
using Second = std::int64_t;

/// Rates cover this many whole seconds, and the current one.
inline constexpr Second kRateSeconds = 5;
inline constexpr Second kHistorySeconds = 86'400;
/// An hour more is kept, since a day of samples ends at the last whole step and not now.
inline constexpr Second kKeptSeconds = kHistorySeconds + 3600;

/// `count` instants that are `step` apart, going back from the start of the second `newest`.
struct SampleTimes {
  Second newest = 0;
  Second step = 1;
  std::size_t count = 0;

  [[nodiscard]] Second operator[](std::size_t at) const {
    return newest - (step * static_cast<Second>(at));
  }
};

/// How some figures changed in each second, in a few bytes for each second in which any did.
///
/// Thinning adds up the older changes that share a step of 5 s, a minute and so on. So the figures
/// stay exact at the multiples of that step, and between two they are those of an earlier moment.
class Timeline {
 public:
  /// It is quick for the newest second and the few before it.
  void add(Second second, const Reading& change);

  /// The sum of the changes in that second and after it.
  [[nodiscard]] Reading since(Second second) const;
  /// The figures at each of the times, if they are `latest` after the last change.
  [[nodiscard]] std::vector<Reading> samples(Reading latest, const SampleTimes& times) const;

  /// The memory that it holds.
  [[nodiscard]] std::size_t bytes() const { return bytes_.capacity(); }
  /// Whether the next change may need more.
  [[nodiscard]] bool is_full() const;
  /// Whether all that it has is older than `kKeptSeconds`.
  [[nodiscard]] bool is_outdated(Second now) const {
    return !bytes_.empty() && now - newest_ > kKeptSeconds;
  }

  /// Makes room for more changes, with steps as fine as `bytes_max` allows. Whatever that is, it
  /// keeps the seconds that rates cover, and a few sums of the rest. Returns the work done.
  Work thin(Second now, std::size_t bytes_max);

 private:
  struct Change {
    Second second = 0;  ///< For a sum, that of its last part.
    Reading amounts;
  };
  class Cursor;

  void push(const Change& change);
  [[nodiscard]] Change pop();
  /// `changes` are newest first. Each level halves how far back every step reaches.
  static void merge(std::vector<Change>& changes, Second now, int level);

  /// Read from the end. A change is the seconds since the one before, a bit for each amount that is
  /// not 0, and those amounts, all in as few bytes as they need.
  std::vector<std::uint8_t> bytes_;
  Second newest_ = 0;
};

/// Figures with their past, as a copy that any thread may read.
struct History {
  Reading latest;
  Timeline changes;
};

}  // namespace waybill::broker
