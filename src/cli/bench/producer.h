#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "cli/bench/ledger.h"
#include "cli/bench/loop.h"
#include "cli/bench/ring.h"

namespace waybill::bench {

/// When a producer publishes, and the values that it fills in.
struct Plan {
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();
  Time start = Clock::now();
  Time until = Time::max();
  /// Messages a second. Latency then counts from when each should have been sent, so a stall
  /// cannot hide.
  double rate = 0;
  /// The most bytes published and not yet consumed; 0 for no limit.
  std::uint64_t ahead_bytes = 0;
  /// The time header's value. Without it, that is a random delay within the options' range.
  std::optional<Time> due_at;
  std::uint64_t first_key = 0;
  std::uint64_t key_stride = 1;
};

struct Confirms {
  std::uint64_t settled = 0;  ///< Acked or nacked.
  std::uint64_t nacked = 0;
  std::uint64_t returned = 0;
  Time last;
  std::vector<Clock::duration> latency;  ///< Only with a rate.
};

/// Publishes on one connection, with confirms if the options have a window.
class Publisher : public Peer {
 public:
  /// Replaces the plan. Its count is in addition to what was published before.
  void follow(const Plan& plan);
  void stop() { plan_.until = Time::min(); }

  /// Whether the plan is carried out, and all of it confirmed.
  [[nodiscard]] bool done() const { return exhausted_ && unsent_.empty() && unconfirmed() == 0; }
  [[nodiscard]] std::uint64_t unconfirmed() const {
    return options_.window == 0 ? 0 : published_ - confirms_.settled;
  }
  [[nodiscard]] const Confirms& confirms() const { return confirms_; }

  void read() final;
  Wish write() final;

 protected:
  /// `index` is this producer's number in the ledger. It publishes nothing before `follow`.
  Publisher(const Options& options, const std::vector<Destination>& destinations, Ledger& ledger,
            std::uint32_t index);

  void use(Ring ring) { ring_ = std::move(ring); }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] std::uint64_t published() const { return published_; }
  /// Tags count from 1.
  void settle(std::uint64_t tag, bool multiple);
  void settle_range(std::uint64_t first, std::uint64_t last);

  Confirms confirms_;

 private:
  virtual void receive() = 0;
  /// How many more the broker will take.
  [[nodiscard]] virtual std::uint64_t allowance() const { return UINT64_MAX; }

  [[nodiscard]] std::uint64_t credit() const;
  [[nodiscard]] Time planned_time(std::uint64_t number) const;
  void stage(std::uint64_t count, Time now);
  void count_settled(std::uint64_t tag);

  const Options& options_;
  Ledger& ledger_;
  std::uint32_t index_;
  Ring ring_;
  std::size_t next_slot_ = 0;
  std::string_view unsent_;

  Plan plan_{.count = 0};
  bool exhausted_ = true;
  std::uint64_t published_ = 0;
  std::uint64_t published_before_plan_ = 0;

  std::uint64_t settled_through_ = 0;
  std::set<std::uint64_t> settled_ahead_;
};

/// Over AMQP 0-9-1.
class Producer final : public Publisher {
 public:
  Producer(const Options& options, const Shape& shape, const std::vector<Destination>& destinations,
           Ledger& ledger, std::uint32_t index = 0);

  [[nodiscard]] Socket& socket() override { return connection_.socket(); }
  void close() override { connection_.close(); }

 private:
  void receive() override;
  void on_method(std::string_view payload);

  Connection connection_;
};

}  // namespace waybill::bench
