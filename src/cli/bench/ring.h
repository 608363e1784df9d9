#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "cli/bench/options.h"

namespace waybill::bench {

struct Destination {
  std::uint32_t stream = 0;
  std::string exchange;
  std::string routing_key;
  std::uint8_t priority = 0;
};

/// The parts of a message that `Options` does not describe.
struct Shape {
  bool expiration = false;
  std::string_view time_header;  ///< Empty, or the name of a header that holds milliseconds.
  std::string_view key_header;   ///< Empty, or the name of a header that holds a key.
  bool cancel = false;           ///< A mandatory `x-schedule-cancel`.
  bool message_id = false;       ///< The key is the `message_id`.
};

/// Publishes that are encoded once, taking the destinations in turn, and then sent again and again.
/// Only the few bytes that differ are rewritten, so publishing copies nothing.
class Ring {
 public:
  /// One publish. The pointers are to its fields, and null for those that it lacks.
  struct Slot {
    std::uint32_t stream = 0;
    char* begin = nullptr;
    char* end = nullptr;
    char* stamp = nullptr;
    char* expiration = nullptr;
    char* time = nullptr;
    char* key = nullptr;
    char* delivery_id = nullptr;  ///< AMQP 1.0's, which its delivery tag follows.

    void set_delivery_id(std::uint32_t id) const;
    void set_milliseconds(std::uint64_t milliseconds) const;
    /// Different numbers give different keys, which look as random as UUIDs.
    void set_key(std::uint64_t number) const;
  };

  /// Where the fields of a `Slot` lie in the frames, or 0.
  struct Places {
    std::size_t stamp = 0;
    std::size_t expiration = 0;
    std::size_t time = 0;
    std::size_t key = 0;
    std::size_t delivery_id = 0;
  };
  /// Appends the frames of one publish.
  using Encode = std::function<Places(Buffer& frames, const Destination&, std::string_view body)>;

  static constexpr std::size_t kKeyDigits = 32;

  Ring() = default;
  Ring(const Options& options, const std::vector<Destination>& destinations, const Encode& encode);
  /// Of AMQP 0-9-1 publishes.
  Ring(const Options& options, const Shape& shape, const std::vector<Destination>& destinations,
       std::uint32_t frame_max);

  [[nodiscard]] const std::vector<Slot>& slots() const { return slots_; }
  [[nodiscard]] std::size_t bytes_per_slot() const { return frames_.size() / slots_.size(); }

 private:
  Buffer frames_;
  std::vector<Slot> slots_;
};

/// A body of random bytes, so that a file system or a broker that compresses gains nothing.
[[nodiscard]] std::string noise(std::size_t size);

/// Scatters the bits of a number, and never gives two numbers the same result (SplitMix64).
[[nodiscard]] constexpr std::uint64_t scatter(std::uint64_t number) {
  number = (number + 1) * 0x9E3779B97F4A7C15;
  number = (number ^ (number >> 30U)) * 0xBF58476D1CE4E5B9;
  number = (number ^ (number >> 27U)) * 0x94D049BB133111EB;
  return number ^ (number >> 31U);
}

}  // namespace waybill::bench
