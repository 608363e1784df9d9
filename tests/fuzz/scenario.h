#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "sim/sim_engine.h"

namespace waybill::fuzz {

using namespace std::literals;
using sim::require;
using sim::SimClient;

inline constexpr std::size_t kStepsMax = 400;
inline constexpr std::uint64_t kMemoryBytes = 4U << 20U;
/// No client can name it by chance, and its messages are never acked.
inline constexpr std::string_view kKept = "kept for good";
inline constexpr std::uint16_t kKeptChannel = 9;
inline constexpr std::uint64_t kKeptMessages = 20;

inline constexpr std::array<std::size_t, 8> kBodyBytes = {0,    1,      16,      300,
                                                          5000, 40'000, 140'000, 1'100'000};

class Choices {
 public:
  explicit Choices(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  std::uint8_t below(unsigned count) {
    if (bytes_.empty()) return 0;
    return std::exchange(bytes_, bytes_.subspan(1)).front() % count;
  }
  bool flag() { return below(2) == 1; }
  bool rarely() { return below(8) == 7; }
  auto of(const auto& options) { return options[below(options.size())]; }
  std::string bytes(unsigned size_below) {
    std::string chosen(below(size_below), '\0');
    for (char& byte : chosen) byte = static_cast<char>(below(256));
    return chosen;
  }

 private:
  std::span<const std::uint8_t> bytes_;
};

inline store::Options sizes_with(std::uint64_t slice_percent) {
  store::Options sizes = sim::kTinyOptions;
  sizes.segment_bytes = sizes.unsynced_bytes = sizes.scratch_bytes = 256U << 10U;
  sizes.checkpoint_bytes = 1U << 20U;
  sizes.slice_percent = slice_percent;
  return sizes;
}

/// A real broker with little memory, on which an input plays. In the end every client goes away,
/// and nothing of theirs may be left.
class Scenario {
 public:
  explicit Scenario(std::span<const std::uint8_t> input)
      : in_(input),
        sim_({.message_bytes_max = 2U << 20U,
              .unacked_max = 40,
              .consumer_timeout = 1min,
              .memory_bytes_max = kMemoryBytes},
             sizes_with(in_.of(std::array{100U, 10U, 1U}))) {
    SimClient& first = sim_.open();
    for (const auto queue : {kKept, "a"sv, "b"sv}) {
      first.send(amqp::QueueDeclare{.queue = queue, .durable = true});
    }
    for (std::uint64_t count = 0; count < kKeptMessages; ++count) first.publish({"", kKept}, "m");
    sim_.settle();
    client_ = &first;
  }

  virtual ~Scenario() = default;

  void play() {
    for (std::size_t steps = 0; !in_.empty() && steps < kStepsMax; ++steps) step();
    sim_.alarm.clear();
    sim_.memory_bytes = 0;
    sim_.workers().hold(store::JobKind::log, false);
    for (SimClient& client : sim_.clients()) client.hang_up();
    sim_.advance(20ms, 10ms);

    require(sim_.engine().connections().all().empty(), "a connection is left");
    require(sim_.ledger().memory_bytes() == 0, "the ledger keeps {} bytes",
            sim_.ledger().memory_bytes());
    for (const auto& [name, queue] : sim_.vhost().queues()) {
      require(queue->unacked().count == 0 && queue->consumers().empty(), "{} is in use", name);
      require(queue->declaration().exclusive_to == 0, "{} has outlived its connection", name);
    }
    require(sim_.vhost().find_queue(kKept)->ready().count == kKeptMessages, "a message is lost");
  }

 protected:
  virtual void step() = 0;

  void turn() { in_.flag() ? sim_.settle() : void(sim_.turn()); }

  std::string any_body() {
    const std::size_t bytes = std::min(in_.of(kBodyBytes), body_bytes_left_);
    body_bytes_left_ -= bytes;
    return std::string(bytes, 'b');
  }

  void disturb() {
    switch (in_.below(9)) {
      case 0:
        return client_->set_reading(in_.flag());
      case 1:
        return in_.flag() ? client_->end_input() : client_->hang_up();
      case 2:
        sim_.alarm = in_.flag() ? "low on disk" : "";
        return;
      case 3:
        sim_.memory_bytes = in_.flag() ? 2 * kMemoryBytes : 0;
        return;
      case 4:
        return sim_.workers().hold(store::JobKind::log, in_.flag());
      case 5:
        return sim_.broker().users().grant("guest", "/", {".*", ".*", in_.flag() ? "^b" : ".*"});
      default:
        return sim_.pass(in_.of(std::array<Duration, 5>{3ms, 1s, 6s, 11s, 61s}));
    }
  }

  Choices in_;
  sim::SimEngine sim_;
  SimClient* client_ = nullptr;  ///< The one that the step is about.

 private:
  std::size_t body_bytes_left_ = 4U << 20U;
};

}  // namespace waybill::fuzz
