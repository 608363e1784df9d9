#pragma once

#include <chrono>
#include <cstdint>

namespace waybill::net {

/// Finds out whether another way of reading suits the clients, which nothing in their bytes says.
///
/// It measures their rate without it, and then has it on for a second, or until they fall short of
/// a multiple of that rate. Each trial that fails doubles the time to the next.
class RateTrial {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit RateTrial(double multiple_min) : multiple_min_(multiple_min) {}

  /// Counts the bytes that have moved up to a read. Only where many reads are `promising` is a
  /// trial made.
  void add(Time now, std::uint64_t bytes, bool promising);

  [[nodiscard]] bool is_on() const { return bytes_per_ns_ > 0; }

 private:
  struct Span {
    Time start;
    std::chrono::nanoseconds active{};  ///< Without the clients' long silences.
    std::uint64_t bytes = 0;
    std::uint64_t promising = 0;
  };

  void measure(Time now);
  void judge(Time now);

  double multiple_min_;
  double bytes_per_ns_ = 0;  ///< Before the trial. 0 while there is none.
  double last_measure_ = 0;
  Span span_;
  Time last_read_;
  unsigned failures_ = 0;
};

}  // namespace waybill::net
