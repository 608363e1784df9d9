#pragma once

#include <chrono>
#include <cstdint>

namespace waybill::net {

/// Finds out whether another way of reading suits the clients, which nothing in their bytes says.
///
/// It measures their rate without it, and then has it on until they fall short of a multiple of
/// that rate, or its time is up. Each trial that fails doubles the time to the next. Each that
/// succeeds doubles the length of the next, up to a second, so a measure that was too low does
/// little harm.
class RateTrial {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit RateTrial(double multiple_min) : multiple_min_(multiple_min) {}

  /// Counts a read, and what has been sent since the last. Only where many reads are `promising` is
  /// a trial made.
  void add(Time now, std::uint64_t bytes, bool promising, std::uint64_t bytes_sent = 0);

  [[nodiscard]] bool is_on() const { return bytes_per_ns_ > 0; }

 private:
  struct Span {
    Time start;
    std::chrono::nanoseconds active{};  ///< Without the clients' long silences.
    std::uint64_t bytes_read = 0;
    std::uint64_t bytes_sent = 0;
    std::uint64_t promising = 0;
  };

  [[nodiscard]] double span_bytes() const {
    return static_cast<double>(counts_sent_ ? span_.bytes_sent : span_.bytes_read);
  }
  void measure(Time now);
  void judge(Time now);

  double multiple_min_;
  double bytes_per_ns_ = 0;  ///< Before the trial. 0 while there is none.
  double last_measure_ = 0;
  /// A rate is that of the busier direction, since an ack or a confirm may cover any number of
  /// messages.
  bool counts_sent_ = false;
  Span span_;
  Time last_read_;
  unsigned failures_ = 0;
  unsigned successes_ = 0;  ///< In a row.
};

}  // namespace waybill::net
