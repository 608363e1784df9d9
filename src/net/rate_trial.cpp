#include "net/rate_trial.h"

#include <algorithm>
#include <utility>

namespace waybill::net {
namespace {

constexpr std::chrono::milliseconds kSilence{1};
constexpr std::chrono::milliseconds kMeasuring{16};
constexpr unsigned kFailuresMax = 7;
constexpr unsigned kSuccessesMax = 6;
/// With fewer in each `kMeasuring`, the broker is nearly idle, and nothing is worth trying.
constexpr std::uint64_t kPromisingMin = 24;

constexpr std::chrono::milliseconds kTrial{1000};
/// How far behind the clients may fall, since no rate is even.
constexpr std::chrono::milliseconds kLagMax{3};

}  // namespace

void RateTrial::add(Time now, std::uint64_t bytes, bool promising, std::uint64_t bytes_sent) {
  span_.active +=
      std::min<std::chrono::nanoseconds>(now - std::exchange(last_read_, now), kSilence);
  span_.bytes_read += bytes;
  span_.bytes_sent += bytes_sent;
  span_.promising += promising ? 1 : 0;
  is_on() ? judge(now) : measure(now);
}

void RateTrial::measure(Time now) {
  const auto length = now - span_.start;
  if (length < kMeasuring * (1U << failures_)) return;
  if (span_.promising >= kPromisingMin * static_cast<std::uint64_t>(length / kMeasuring)) {
    counts_sent_ = span_.bytes_sent > span_.bytes_read;
    // One measure may be low by chance, as while a client starts, and would excuse any slowing.
    const double rate = span_bytes() / static_cast<double>(span_.active.count());
    const double before = std::exchange(last_measure_, rate);
    if (before > 0) bytes_per_ns_ = std::max(rate, before);
  } else {
    last_measure_ = 0;
    successes_ = 0;
    if (failures_ > 0) --failures_;
  }
  span_ = {now};
}

void RateTrial::judge(Time now) {
  const auto length = now - span_.start;
  const auto due_ns = static_cast<double>((span_.active - kLagMax).count());
  const bool keeps_up = span_bytes() >= multiple_min_ * bytes_per_ns_ * due_ns;
  if (keeps_up && length < kTrial && span_.active < kMeasuring * (1U << successes_)) return;
  successes_ = keeps_up ? std::min(successes_ + 1, kSuccessesMax) : 0;
  const bool has_lasted = length >= kTrial / 2 || successes_ > 1;
  if (has_lasted) failures_ = 0;
  if (!has_lasted && !keeps_up) failures_ = std::min(failures_ + 1, kFailuresMax);
  bytes_per_ns_ = 0;
  span_ = {now};
}

}  // namespace waybill::net
