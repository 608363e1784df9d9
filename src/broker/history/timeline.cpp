#include "broker/history/timeline.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace waybill::broker {
namespace {

struct Resolution {
  Second step;
  Second reach;  ///< How far back it is kept while memory allows.
};

/// The first four are the spans that RabbitMQ's tools ask for. Each step divides the next.
constexpr std::array<Resolution, 7> kResolutions = {{{5, 605},
                                                     {60, 3660},
                                                     {600, 29'400},
                                                     {1800, kKeptSeconds},
                                                     {7200, 4 * kKeptSeconds},
                                                     {21'600, 16 * kKeptSeconds},
                                                     {86'400, std::numeric_limits<Second>::max()}}};
constexpr int kCoarsestLevel = 9;

constexpr std::size_t kNumberBytesMax = 10;
constexpr std::size_t kUsualChangeBytes = 16;
constexpr Work kChangeWork = 60;

Second step_at(Second age, int level) {
  if (age <= kRateSeconds) return 1;
  const auto reaches = [=](const Resolution& resolution) {
    return age <= resolution.reach >> level;
  };
  return std::ranges::find_if(kResolutions, reaches)->step;
}

/// In proportion to the size, so that thinning costs the same for each change however long it is.
std::size_t with_room_to_grow(std::size_t bytes) {
  return bytes + std::max(bytes / 6, 4 * kUsualChangeBytes);
}

}  // namespace

/// Reads the changes, newest first.
class Timeline::Cursor {
 public:
  explicit Cursor(const Timeline& timeline)
      : bytes_(timeline.bytes_), left_(bytes_.size()), second_(timeline.newest_) {}

  [[nodiscard]] bool has_any_since(Second second) const { return left_ > 0 && second_ >= second; }
  [[nodiscard]] std::size_t bytes_left() const { return left_; }
  /// Of the next change.
  [[nodiscard]] Second second() const { return second_; }

  [[nodiscard]] Change next() {
    Change change{second_};
    second_ -= static_cast<Second>(number());
    for (std::uint64_t present = number(); present != 0; present &= present - 1) {
      const std::uint64_t folded = number();
      change.amounts.values[std::countr_zero(present)] =
          static_cast<std::int64_t>((folded >> 1U) ^ (0 - (folded & 1U)));
    }
    return change;
  }

 private:
  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint64_t byte = bytes_[--left_];
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80U) return value;
    }
  }

  const std::vector<std::uint8_t>& bytes_;
  std::size_t left_;
  Second second_;
};

void Timeline::push(const Change& change) {
  std::array<std::uint8_t, (kFigures + 2) * kNumberBytesMax> encoded{};
  std::size_t first = encoded.size();
  const auto put = [&](std::uint64_t number) {
    for (; number >= 0x80U; number >>= 7U) encoded[--first] = (number & 0x7FU) | 0x80U;
    encoded[--first] = static_cast<std::uint8_t>(number);
  };
  std::uint64_t present = 0;
  for (std::size_t at = 0; at < kFigures; ++at) {
    present |= change.amounts.values[at] != 0 ? 1U << at : 0U;
  }
  if (present == 0) return;
  put(bytes_.empty() ? 0 : static_cast<std::uint64_t>(change.second - newest_));
  put(present);
  for (const std::int64_t amount : change.amounts.values) {
    // The sign goes in the lowest bit, so that a small fall is as short as a small rise.
    const std::uint64_t doubled = static_cast<std::uint64_t>(amount) << 1U;
    if (amount != 0) put(amount < 0 ? ~doubled : doubled);
  }
  // Left to itself, the vector would double.
  bytes_.reserve(bytes_.size() + encoded.size() - first);
  bytes_.insert(bytes_.end(), encoded.begin() + first, encoded.end());
  newest_ = change.second;
}

Timeline::Change Timeline::pop() {
  Cursor cursor(*this);
  const Change change = cursor.next();
  newest_ = cursor.second();
  bytes_.resize(cursor.bytes_left());
  return change;
}

void Timeline::add(Second second, const Reading& change) {
  std::vector<Change> later;
  while (Cursor(*this).has_any_since(second + 1)) later.push_back(pop());
  push({second, Cursor(*this).has_any_since(second) ? pop().amounts + change : change});
  for (; !later.empty(); later.pop_back()) push(later.back());
}

Reading Timeline::since(Second second) const {
  Reading sum;
  for (Cursor cursor(*this); cursor.has_any_since(second);) sum += cursor.next().amounts;
  return sum;
}

std::vector<Reading> Timeline::samples(Reading latest, const SampleTimes& times) const {
  std::vector<Reading> readings(times.count);
  Cursor cursor(*this);
  for (std::size_t at = 0; at < times.count; ++at) {
    while (cursor.has_any_since(times[at])) latest -= cursor.next().amounts;
    readings[at] = latest;
  }
  return readings;
}

bool Timeline::is_full() const { return bytes_.capacity() - bytes_.size() < kUsualChangeBytes; }

void Timeline::merge(std::vector<Change>& changes, Second now, int level) {
  std::size_t kept = 0;
  Second step_start = std::numeric_limits<Second>::max();
  for (const Change& change : changes) {
    if (change.second >= step_start) {
      changes[kept - 1].amounts += change.amounts;
      continue;
    }
    const Second step = step_at(now - change.second, level);
    step_start = change.second / step * step;
    changes[kept++] = change;
  }
  changes.resize(kept);
}

Work Timeline::thin(Second now, std::size_t bytes_max) {
  std::vector<Change> changes;
  changes.reserve(bytes_.size() / 8);
  for (Cursor cursor(*this); cursor.has_any_since(now - kKeptSeconds);) {
    changes.push_back(cursor.next());
  }
  Work work = cost::kLookUp + (changes.size() * kChangeWork);
  for (int level = 0; level <= kCoarsestLevel; ++level) {
    const std::size_t before = changes.size();
    merge(changes, now, level);
    work += before * cost::kRowScan;
    if (level > 0 && changes.size() == before) continue;
    bytes_.clear();
    for (std::size_t at = changes.size(); at > 0; --at) push(changes[at - 1]);
    work += changes.size() * kChangeWork;
    if (with_room_to_grow(bytes_.size()) <= bytes_max) break;
  }
  std::vector<std::uint8_t> fitted;
  if (!bytes_.empty()) fitted.reserve(with_room_to_grow(bytes_.size()));
  fitted.assign(bytes_.begin(), bytes_.end());
  bytes_ = std::move(fitted);
  return work;
}

}  // namespace waybill::broker
