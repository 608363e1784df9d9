#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cli/bench/loop.h"
#include "wire/amqp091/wire.h"

namespace waybill::bench {

/// The start of every body: stream (24 bits), sequence (40), time in nanoseconds (64).
///
/// A stream is the messages of one producer with one destination and priority, which a broker must
/// keep in order. The time is when the message should arrive at the earliest.
struct Stamp {
  static constexpr unsigned kSequenceBits = 40;

  std::uint32_t stream = 0;
  std::uint64_t sequence = 0;
  Time due;

  void write(char* body) const {
    amqp::store(body, (std::uint64_t{stream} << kSequenceBits) | sequence);
    amqp::store(body + 8, static_cast<std::uint64_t>(due.time_since_epoch().count()));
  }

  static Stamp read(const char* body) {
    const auto id = amqp::load<std::uint64_t>(body);
    return {static_cast<std::uint32_t>(id >> kSequenceBits), id & ((1ULL << kSequenceBits) - 1),
            Time(Clock::duration(amqp::load<std::uint64_t>(body + 8)))};
  }
};

/// Accounts for every message of a run, with one bit for each delivery.
class Ledger {
 public:
  struct Stream {
    std::uint64_t published = 0;
    std::uint32_t producer = 0;
  };

  /// Each message should arrive `copies` times.
  explicit Ledger(std::size_t stream_count, std::uint32_t producers = 1, std::uint32_t copies = 1)
      : streams(stream_count),
        received_by_producer(producers),
        copies_(copies),
        arrivals_(stream_count * copies) {}

  void record(const Stamp& stamp, std::uint32_t copy, Time now) {
    if (stamp.stream >= streams.size() || stamp.sequence >= streams[stamp.stream].published)
        [[unlikely]] {
      ++corrupt;
      return;
    }
    Arrivals& arrivals = arrivals_[std::size_t{stamp.stream} * copies_ + copy];
    if (stamp.sequence / 64 >= arrivals.seen.size()) {
      arrivals.seen.resize(stamp.sequence / 64 + 1);
    }
    std::uint64_t& word = arrivals.seen[stamp.sequence / 64];
    const std::uint64_t bit = 1ULL << (stamp.sequence % 64);
    if ((word & bit) != 0) [[unlikely]] {
      ++duplicated;
      return;
    }
    word |= bit;
    std::uint64_t& latest = latest_by_key_.empty()
                                ? arrivals.latest
                                : latest_by_key_[stamp.sequence % latest_by_key_.size()];
    out_of_order += stamp.sequence < latest ? 1 : 0;
    latest = stamp.sequence;
    ++received;
    ++received_by_producer[streams[stamp.stream].producer];
    last_arrival = now;
    if (timed) {
      lateness.push_back(now - stamp.due);
    }
  }

  /// For one stream that goes round that many keys: order then counts only within each.
  void order_by_key(std::uint64_t keys) { latest_by_key_.resize(keys); }

  [[nodiscard]] std::uint32_t copies() const { return copies_; }
  [[nodiscard]] std::uint64_t missing() const { return published * copies_ - received; }

  std::vector<Stream> streams;
  std::vector<std::uint64_t> received_by_producer;
  std::uint64_t published = 0;
  std::uint64_t received = 0;  ///< Without duplicates.
  std::uint64_t duplicated = 0;
  std::uint64_t out_of_order = 0;
  std::uint64_t corrupt = 0;  ///< Of the wrong size, or never published.
  Time last_arrival;
  bool timed = false;  ///< Whether to fill `lateness`.
  std::vector<Clock::duration> lateness;

 private:
  struct Arrivals {
    std::vector<std::uint64_t> seen;
    std::uint64_t latest = 0;
  };

  std::uint32_t copies_;
  std::vector<Arrivals> arrivals_;
  std::vector<std::uint64_t> latest_by_key_;
};

}  // namespace waybill::bench
